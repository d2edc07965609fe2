#include "ddl/schema_checks.h"

#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "catalog/preflight.h"
#include "plan/ttl.h"
#include "plan/unique.h"

/* A template without documents would take these, or be no plain collection afterwards. */
status_t schema_check_command(call_t *call, const bson_t *command)
{
    arena_t *arena = &call->arena;
    const char *name = doc_first_key(command);
    const bson_t *fields = doc_except(arena, command, NAMES(name, "comment", "maxTimeMS"));
    if (strcmp(name, "create") == 0) {
        /* mongorestore names the index on `_id`, which the server allows only as it would make it
         * anyway. */
        return preflight_check_options(call, doc_except(arena, fields, NAMES("idIndex")));
    }
    DOC_EACH (element, doc_child(arena, command, "indexes")) {
        if (index_is_own(iter_doc(arena, &element))) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "index names that start with " OWN_INDEX_PREFIX
                                  " are the layout's own; choose another");
        }
    }
    if (strcmp(name, "collMod") != 0) {
        return STATUS_OK;
    }
    fields = doc_except(arena, doc_except(arena, fields, NAMES("index")), CHANGEABLE_OPTIONS);
    if (!bson_empty(fields)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "collMod cannot change \"%s\" under a layout; leave the "
                              "collection out of shard.ini",
                              doc_first_key(fields));
    }
    fields = doc_except(arena, doc_child(arena, command, "index"),
                        NAMES("name", "keyPattern", "hidden", "expireAfterSeconds"));
    if (!bson_empty(fields)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "collMod cannot change an index's \"%s\" under a layout; drop the "
                              "index, and create it again",
                              doc_first_key(fields));
    }
    return STATUS_OK;
}

static status_t check_index(call_t *call, const bson_t *options, const bson_t *index)
{
    const layout_t *layout = catalog_layout(call);
    TRY(preflight_check_index(call, layout, options, index));
    if (catalog_is_resharding(call)) {
        TRY(preflight_check_index(call, &call->catalog->next_layout, options, index));
    }
    const table_t *tables[] = {layout_log(layout),
                               row_constraint_table(&call->arena, layout, index)};
    for (size_t t = 0; t < COUNT_OF(tables) && doc_flag(index, "unique"); t++) {
        if (tables[t] && cluster_placement_is_on(call) &&
            !cluster_placement_obstacle(call, tables[t])) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "a unique index cannot be enforced once the %s is spread over "
                                  "shards; create it before \"appshard init\"",
                                  t == 0 ? "log" : "query table");
        }
    }
    return STATUS_OK;
}

status_t schema_check_new_indexes(call_t *call, const schema_t *before, const schema_t *after)
{
    DOC_EACH (element, after->indexes) {
        const bson_t *index = iter_doc(&call->arena, &element);
        const bson_t *former = index_namesake(&call->arena, before->indexes, index);
        if (!former || (index_has_ttl(index) && !index_has_ttl(former))) {
            TRY(check_index(call, after->options, index));
        }
    }
    return STATUS_OK;
}
