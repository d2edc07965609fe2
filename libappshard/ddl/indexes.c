#include "ddl/indexes.h"

#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/provision.h"
#include "ddl/collection.h"
#include "plan/schema.h"
#include "server/commands.h"

static const bson_t *without_own(arena_t *arena, const bson_t *indexes)
{
    list_t visible = list_new(arena);
    DOC_EACH (element, indexes) {
        if (!index_is_own(iter_doc(arena, &element))) {
            list_add_iter(&visible, &element);
        }
    }
    return visible.doc;
}

bool indexes_read(call_t *call, const char *collection, bool with_own, const bson_t **indexes)
{
    const bson_t *reply;
    if (!run_internal_command(call, call->target.database,
                              DOC(&call->arena, "listIndexes", BCON_UTF8(collection)), &reply)) {
        return false;
    }
    *indexes = doc_child(&call->arena, reply, "cursor.firstBatch");
    *indexes = with_own ? *indexes : without_own(&call->arena, *indexes);
    return true;
}

bool indexes_list(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    /* At most 64 indexes: with no batch size, they come in the first batch. */
    if (!ddl_existing(call, &existing) ||
        !run_read_command(call,
                          command_on(arena, doc_except(arena, command, NAMES("cursor")),
                                     ddl_first(call, &existing)),
                          reply)) {
        return false;
    }
    *reply = DOC(arena, "cursor", "{", "id", BCON_INT64(0), "ns",
                 BCON_UTF8(call_namespace(call, call->target.name)), "firstBatch",
                 BCON_ARRAY(without_own(arena, doc_child(arena, *reply, "cursor.firstBatch"))), "}",
                 "ok", BCON_DOUBLE(1));
    return true;
}

static const bson_t *names_of(arena_t *arena, const bson_t *indexes)
{
    list_t names = list_new(arena);
    DOC_EACH (element, indexes) {
        const char *name = doc_string(iter_doc(arena, &element), "name");
        list_add_string(&names, name ? name : "");
    }
    return names.doc;
}

/* Those of `indexes` whose names `others` lacks. */
static const bson_t *subtract(arena_t *arena, const bson_t *indexes, const bson_t *others)
{
    list_t rest = list_new(arena);
    DOC_EACH (element, indexes) {
        bson_iter_t name;
        if (!doc_find(iter_doc(arena, &element), "name", &name) ||
            !index_find(arena, others, &name)) {
            list_add_iter(&rest, &element);
        }
    }
    return rest.doc;
}

static bool drop_where_present(call_t *call, const char *collection, const bson_t *names)
{
    DOC_EACH (name, names) {
        /* The server made no index of that name, and would take it for all. */
        const bool is_star = iter_string(&name) && strcmp(iter_string(&name), "*") == 0;
        if (!is_star &&
            !run_write_command(
                call,
                DOC(&call->arena, "dropIndexes", BCON_UTF8(collection), "index", BCON_ITER(&name)),
                NULL) &&
            !call_tolerate(call, SERVER_INDEX_NOT_FOUND) &&
            !call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND)) {
            return false;
        }
    }
    return true;
}

/* Takes the indexes from the record and the log, and brings back the layout's that they replaced.
 */
static bool remove_everywhere(call_t *call, const bson_t *names)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    if (!catalog_update(call, DOC(arena, "$pull", "{", "indexes", "{", "name", "{", "$in",
                                  BCON_ARRAY(names), "}", "}", "}", "$inc", "{", "revision",
                                  BCON_INT64(1), "}")) ||
        !ddl_existing(call, &existing)) {
        return false;
    }
    destinations_t destinations = {0};
    VEC_EACH (i, existing.names) {
        if (!drop_where_present(call, existing.names.items[i], names)) {
            return false;
        }
        VEC_PUSH(arena, destinations,
                 destination_of(call, existing.table, existing.partitions.items[i]));
    }
    return provision(call, destinations.items, destinations.count, PROVISION_REINDEX);
}

typedef struct {
    const bson_t *command;
    const bson_t *added;    /* the specifications that are new */
    const bson_t *replaced; /* the names of the layout's indexes that give way to them */
} creation_t;

static bool create_on(call_t *call, const creation_t *creation, const char *collection,
                      const bson_t **reply)
{
    return drop_where_present(call, collection, creation->replaced) &&
           run_write_command(call, command_on(&call->arena, creation->command, collection), reply);
}

/* The first collection lets the server judge the specifications before they are recorded. */
static bool create_everywhere(call_t *call, const creation_t *creation, const char *first,
                              const bson_t **reply)
{
    arena_t *arena = &call->arena;
    list_t unrecorded = list_new(arena);
    DOC_EACH (element, subtract(arena, doc_child(arena, creation->command, "indexes"),
                                call->catalog->indexes)) {
        if (index_is_callers(iter_doc(arena, &element))) {
            list_add_iter(&unrecorded, &element);
        }
    }
    if (!create_on(call, creation, first, reply)) {
        return false;
    }
    if (unrecorded.count > 0 &&
        !catalog_update(call, DOC(arena, "$addToSet", "{", "indexes", "{", "$each",
                                  BCON_ARRAY(unrecorded.doc), "}", "}", "$inc", "{", "revision",
                                  BCON_INT64(1), "}"))) {
        return false;
    }
    collection_set_t existing;
    if (!ddl_existing(call, &existing)) {
        return false;
    }
    VEC_EACH (i, existing.names) {
        const arena_t mark = *arena;
        if (strcmp(existing.names.items[i], first) != 0 &&
            !create_on(call, creation, existing.names.items[i], NULL)) {
            return false;
        }
        arena_rewind(arena, &mark);
    }
    return true;
}

static creation_t plan_creation(call_t *call, const bson_t *command, const bson_t *present)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = &call->catalog->layout;
    const bson_t *asked = doc_child(arena, command, "indexes");
    const bson_t *own = schema_indexes(arena, layout, layout_log(layout), NULL);
    return (creation_t){
        command, subtract(arena, asked, present),
        names_of(arena,
                 subtract(arena, own, schema_indexes(arena, layout, layout_log(layout), asked)))};
}

static bool check_specifications(call_t *call, const bson_t *command)
{
    const bool sharded = cluster_placement_is_on(call) &&
                         !cluster_placement_obstacle(call, layout_log(&call->catalog->layout));
    DOC_EACH (element, doc_child(&call->arena, command, "indexes")) {
        if (sharded && doc_flag(iter_doc(&call->arena, &element), "unique") &&
            index_is_callers(iter_doc(&call->arena, &element))) {
            return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                             "a unique index cannot be enforced once the log is spread over "
                             "shards; create it before \"appshard init\"");
        }
        if (!schema_check_index(&call->arena, &call->catalog->layout, call->catalog->options,
                                iter_doc(&call->arena, &element), &call->failure.error)) {
            return false;
        }
    }
    return true;
}

static const bson_t *creation_reply(arena_t *arena, const bson_t *servers, const bson_t *before,
                                    const bson_t *after, bool created)
{
    if (doc_has(servers, "raw")) { /* mongos gives each shard's own reply */
        return servers;
    }
    bson_t *reply = DOC(arena, "numIndexesBefore", BCON_INT32((int32_t)bson_count_keys(before)),
                        "numIndexesAfter", BCON_INT32((int32_t)bson_count_keys(after)));
    if (created || doc_has(servers, "createdCollectionAutomatically")) {
        BSON_APPEND_BOOL(reply, "createdCollectionAutomatically", created);
    }
    doc_append_except(
        reply, servers,
        NAMES("numIndexesBefore", "numIndexesAfter", "createdCollectionAutomatically"));
    return reply;
}

bool indexes_create(call_t *call, const bson_t *command, const bson_t **reply)
{
    collection_set_t existing;
    if (!ddl_begin(call, command) || !check_specifications(call, command) ||
        !catalog_register(call) || !ddl_existing(call, &existing)) {
        return false;
    }
    const bool created = existing.names.count == 0;
    const char *first = ddl_first(call, &existing);
    const bson_t *before;
    if ((created && !ddl_make_first_partition(call)) ||
        !indexes_read(call, first, false, &before)) {
        return false;
    }
    const creation_t creation = plan_creation(call, command, before);
    const int64_t collections = (int64_t)existing.names.count;
    if (!open_files_check(call, collections, collections * bson_count_keys(creation.added))) {
        return false;
    }
    if (!create_everywhere(call, &creation, first, reply)) {
        const failure_t failure = call_take_failure(call);
        (void)remove_everywhere(call, names_of(&call->arena, creation.added));
        return call_restore_failure(call, failure);
    }
    const bson_t *after;
    if (!indexes_read(call, first, false, &after)) {
        return false;
    }
    *reply = creation_reply(&call->arena, *reply, before, after, created);
    return true;
}

/* The names that the command's `index` picks among the visible ones; false if it picks wrongly. */
static bool pick(arena_t *arena, const bson_t *visible, const bson_iter_t *choice, list_t *names)
{
    if (BSON_ITER_HOLDS_ARRAY(choice)) {
        ITER_EACH (element, choice) {
            if (!iter_string(&element) || strcmp(iter_string(&element), "*") == 0 ||
                !pick(arena, visible, &element, names)) {
                return false;
            }
        }
        return true;
    }
    const bool all = iter_string(choice) && strcmp(iter_string(choice), "*") == 0;
    const uint32_t before = names->count;
    DOC_EACH (element, visible) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_is_callers(index) &&
            (all || index_find(arena, DOC(arena, "0", BCON_DOCUMENT(index)), choice))) {
            list_add_string(names, doc_string(index, "name"));
        }
    }
    return all || names->count == before + 1;
}

bool indexes_drop(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    if (!ddl_begin(call, command) || !ddl_existing(call, &existing)) {
        return false;
    }
    const char *first = ddl_first(call, &existing);
    const bson_t *all = NULL;
    bson_iter_t choice;
    if (existing.names.count == 0 || !doc_find(command, "index", &choice)) {
        return run_write_command(call, command_on(arena, command, first), reply);
    }
    if (!catalog_register(call) || !indexes_read(call, first, true, &all)) {
        return false;
    }
    const bson_t *visible = without_own(arena, all);
    list_t names = list_new(arena);
    if (!pick(arena, visible, &choice, &names)) {
        /* The server says what is wrong; an index of the layout's is one that is not there. */
        const bool own =
            index_is_own(index_find(arena, all, &choice)) && !index_find(arena, visible, &choice);
        return run_write_command(call,
                                 own ? DOC(arena, "dropIndexes", BCON_UTF8(first), "index", "{",
                                           "_appshard_none", BCON_INT32(1), "}")
                                     : command_on(arena, command, first),
                                 reply);
    }
    bson_t *answer = DOC(arena, "nIndexesWas", BCON_INT32((int32_t)bson_count_keys(visible)));
    if (iter_string(&choice) && strcmp(iter_string(&choice), "*") == 0) {
        BSON_APPEND_UTF8(answer, "msg", "non-_id indexes dropped for collection");
    }
    BSON_APPEND_DOUBLE(answer, "ok", 1);
    *reply = answer;
    return remove_everywhere(call, names.doc);
}
