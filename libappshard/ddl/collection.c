/* The create, collMod and drop commands on a logical collection. */
#include "ddl/collection.h"

#include "base/invariant.h"
#include "catalog/inventory.h"
#include "catalog/record_update.h"
#include "ddl/index_list.h"
#include "ddl/index_modify.h"
#include "ddl/physical.h"
#include "plan/schema.h"

/* Returns the fields of a create or collMod command that are options of the collection. */
static const bson_t *collection_options(arena_t *arena, const bson_t *command)
{
    return doc_except(arena, command, NAMES(doc_first_key(command), "comment", "maxTimeMS"));
}

/* The server validates the command on one collection before anything of it is recorded. */
static status_t run_on_first(call_t *call, const bson_t *command, const collection_set_t *existing,
                             const bson_t **reply)
{
    return run_write_command(call, command_on(&call->arena, command, ddl_first(call, existing)),
                             reply);
}

status_t ddl_create(call_t *call, const bson_t *command, const bson_t **reply)
{
    const bson_t *options = collection_options(&call->arena, command);
    TRY(ddl_begin(call, command));
    TRY(preflight_check_options(call, options));
    TRY(catalog_register(call));
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    TRY(run_on_first(call, command, &existing, reply));
    if (existing.names.count > 0) {
        return STATUS_OK;
    }
    TRY(record_set_options(call, options));
    return ddl_make_first_partition(call);
}

/* Returns the recorded options with the changes applied. */
static const bson_t *changed_options(call_t *call, const bson_t *changes)
{
    bson_t *options = arena_adopt(&call->arena, bson_copy(changes));
    DOC_EACH (option, catalog_record(call)->options) {
        if (!bson_has_field(changes, bson_iter_key(&option))) {
            doc_append_iter(options, &option);
        }
    }
    return options;
}

static status_t run_on_each(call_t *call, const bson_t *command, const bson_t **reply)
{
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    VEC_EACH (i, existing.names) {
        const bson_t *physical = command_on(&call->arena, command, existing.names.items[i]);
        TRY(run_write_command(call, physical, reply));
    }
    return STATUS_OK;
}

status_t ddl_modify(call_t *call, const bson_t *command, const bson_t **reply)
{
    if (doc_has(command, "index")) {
        return index_modify(call, command, reply);
    }
    const bson_t *changes = collection_options(&call->arena, command);
    const bson_t *unchangeable = doc_except(&call->arena, changes, CHANGEABLE_OPTIONS);
    if (!bson_empty(unchangeable)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "collMod cannot change \"%s\" under a layout; leave the "
                              "collection out of shard.ini",
                              doc_first_key(unchangeable));
    }
    TRY(ddl_begin(call, command));
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    TRY(run_on_first(call, command, &existing, reply));
    TRY(catalog_register(call));
    TRY(record_set_options(call, changed_options(call, changes)));
    /* Another process may have made a collection with the old options until they were recorded, so
     * the collections are listed again. */
    return run_on_each(call, command, reply);
}

static status_t drop_tables_except(call_t *call, const strings_t *names, const char *kept)
{
    const layout_t *layout = catalog_layout(call);
    for (size_t t = layout->tables.count; t-- > 0;) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], names);
        VEC_EACH (i, existing.names) {
            if (strcmp(existing.names.items[i], kept) != 0) {
                TRY(drop_physical(call, existing.names.items[i]));
            }
        }
    }
    return STATUS_OK;
}

/* A change stream shows the drop of the log's first partition as the drop of the logical
 * collection. So where change streams exist, an absent first partition is made just to drop it. */
static status_t drop_first_partition(call_t *call, const strings_t *names, const char *first)
{
    if (catalog_deployment(call) != DEPLOYMENT_STANDALONE && !strings_contain(names, first)) {
        const status_t created =
            metadata_write(call, DOC(&call->arena, "create", BCON_UTF8(first)), NULL);
        TRY(status_tolerate(created, SERVER_NAMESPACE_EXISTS));
    }
    return drop_physical(call, first);
}

/* The first partition outlasts the others, because its drop tells watchers that all is gone. */
static status_t drop_collections(call_t *call, const char *first)
{
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    /* A view goes first, so that it never shows a part of the log. */
    const char *logical = call_logical(call);
    if (strings_contain(&names, logical) && strcmp(first, logical) != 0) {
        TRY(drop_physical(call, logical));
    }
    TRY(drop_tables_except(call, &names, first));
    TRY(drop_leftovers(call, &names, false));
    return drop_first_partition(call, &names, first);
}

/* The drop's lock is kept in the record, so collections without a record get one first. */
static status_t drop_under_lock(call_t *call, const table_t *log)
{
    const char *first = catalog_partition_name(call, log, first_partition(log));
    if (!record_exists(catalog_record(call))) {
        TRY(catalog_register(call));
    }
    TRY(record_lock_for_drop(call));
    TRY(drop_collections(call, first));
    return record_end_drop(call);
}

/* Whether it is an error to drop an absent collection depends on the server's version, so the
 * server answers. But if the layout's record existed, so did the logical collection, and the drop
 * succeeds. That happens when a drop starts again after another has overtaken it. */
static status_t drop_without_log(call_t *call, const bson_t *command, bool existed,
                                 const bson_t **reply)
{
    const status_t status = run_write_command(call, command, reply);
    if (existed && status_has_code(status, SERVER_NAMESPACE_NOT_FOUND)) {
        *reply = DOC(&call->arena, "ok", BCON_DOUBLE(1));
        return STATUS_OK;
    }
    return status;
}

status_t ddl_drop(call_t *call, const bson_t *command, const bson_t **reply)
{
    INVARIANT(call->kind == CALL_DROP);
    TRY(ddl_begin(call, command));
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    const bson_t *indexes = NULL;
    if (existing.names.count > 0) {
        const status_t listed = indexes_read_visible(call, existing.names.items[0], &indexes);
        TRY(status_tolerate(listed, SERVER_NAMESPACE_NOT_FOUND));
    }
    const bool existed = record_exists(catalog_record(call)) || existing.names.count > 0;
    if (existed) {
        TRY(drop_under_lock(call, existing.table));
    }
    if (!indexes) {
        return drop_without_log(call, command, existed, reply);
    }
    *reply = DOC(&call->arena, "nIndexesWas", BCON_INT32((int32_t)bson_count_keys(indexes)), "ns",
                 BCON_UTF8(call_logical_namespace(call)), "ok", BCON_DOUBLE(1));
    return STATUS_OK;
}
