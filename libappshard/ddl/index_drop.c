#include "ddl/index_drop.h"

#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "catalog/record_update.h"
#include "ddl/index_list.h"
#include "ddl/physical.h"
#include "ddl/ttl_end.h"
#include "plan/schema.h"

/* dropIndexes takes the name "*" for all indexes. */
static bool is_star(const bson_iter_t *name)
{
    const char *text = iter_string(name);
    return text && strcmp(text, "*") == 0;
}

status_t indexes_drop_where_present(call_t *call, const char *collection, const bson_t *names)
{
    DOC_EACH (name, names) {
        /* A failed createIndexes may have asked for this name. The server never makes such an
         * index, and to drop it would drop all the others. */
        if (is_star(&name)) {
            continue;
        }
        const bson_t *command =
            DOC(&call->arena, "dropIndexes", BCON_UTF8(collection), "index", BCON_ITER(&name));
        status_t status = run_write_command(call, command, NULL);
        status = status_tolerate(status, SERVER_INDEX_NOT_FOUND);
        TRY(status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND));
    }
    return STATUS_OK;
}

/* A cluster needs the hashed index of a shard key for as long as the collection exists. */
status_t indexes_drop_own(call_t *call, const char *collection)
{
    arena_t *arena = &call->arena;
    const bson_t *all = NULL;
    TRY(status_tolerate(server_list_indexes(call, collection, &all), SERVER_NAMESPACE_NOT_FOUND));
    list_t names = list_new(arena);
    DOC_EACH (element, all) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_is_own(index) && !doc_string(index, "key._id")) {
            list_add_string(&names, doc_string(index, "name"));
        }
    }
    return indexes_drop_where_present(call, collection, names.doc);
}

status_t indexes_drop_from_table(call_t *call, const table_t *table, const bson_t *names)
{
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    destinations_t destinations = {0};
    VEC_EACH (i, existing.names) {
        TRY(indexes_drop_where_present(call, existing.names.items[i], names));
        VEC_PUSH(&call->arena, destinations,
                 destination_of(call, existing.table, existing.partitions.items[i]));
    }
    return provision(call, destinations.items, destinations.count, PROVISION_REINDEX);
}

status_t indexes_drop_from_tables(call_t *call, const tables_t *tables, const bson_t *names)
{
    for (size_t t = tables->count; t-- > 0;) {
        TRY(indexes_drop_from_table(call, tables->items[t], names));
    }
    return STATUS_OK;
}

/* Adds the names of the program's indexes that a name, a key pattern or "*" selects. Returns
 * whether the selector is valid: anything but "*" must select exactly one index. */
static bool select_by_one(arena_t *arena, const bson_t *visible, const bson_iter_t *selector,
                          list_t *names)
{
    const bool selects_all = is_star(selector);
    const uint32_t count_before = names->count;
    DOC_EACH (element, visible) {
        const bson_t *index = iter_doc(arena, &element);
        if (!index_is_callers(index)) {
            continue;
        }
        if (selects_all || index_find(arena, DOC(arena, "0", BCON_DOCUMENT(index)), selector)) {
            list_add_string(names, doc_string(index, "name"));
        }
    }
    return selects_all || names->count == count_before + 1;
}

/* Returns the names that the command's `index` selects, or NULL if it is not valid. */
static const bson_t *selected_names(arena_t *arena, const bson_t *visible,
                                    const bson_iter_t *selector)
{
    list_t names = list_new(arena);
    if (!BSON_ITER_HOLDS_ARRAY(selector)) {
        const bool is_valid = select_by_one(arena, visible, selector, &names);
        return is_valid ? names.doc : NULL;
    }
    ITER_EACH (name, selector) {
        if (!iter_string(&name) || is_star(&name)) {
            return NULL;
        }
        if (!select_by_one(arena, visible, &name, &names)) {
            return NULL;
        }
    }
    return names.doc;
}

/* Has the server say what is wrong with the selector. */
static status_t report_bad_selector(call_t *call, const bson_t *command, const char *first,
                                    const bson_t *all, const bson_iter_t *selector,
                                    const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const bool selects_own = index_is_own(index_find(arena, all, selector)) &&
                             !index_find(arena, indexes_visible(arena, all), selector);
    if (!selects_own) {
        return run_write_command(call, command_on(arena, command, first), reply);
    }
    const bson_t *drop_absent =
        DOC(arena, "dropIndexes", BCON_UTF8(first), "index", "{", ABSENT_INDEX, BCON_INT32(1), "}");
    return run_write_command(call, drop_absent, reply);
}

static const bson_t *drop_reply(arena_t *arena, const bson_t *before, const bson_iter_t *selector)
{
    bson_t *reply = DOC(arena, "nIndexesWas", BCON_INT32((int32_t)bson_count_keys(before)));
    if (is_star(selector)) {
        BSON_APPEND_UTF8(reply, "msg", "non-_id indexes dropped for collection");
    }
    BSON_APPEND_DOUBLE(reply, "ok", 1);
    return reply;
}

status_t indexes_drop(call_t *call, const bson_t *command, const bson_t **first_seen,
                      const bson_t **reply)
{
    arena_t *arena = &call->arena;
    TRY(ddl_begin(call, command));
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    const char *first = ddl_first(call, &existing);
    bson_iter_t selector;
    if (existing.names.count == 0 || !doc_find(command, "index", &selector)) {
        /* Both are errors, which the server reports in its own words. */
        return run_write_command(call, command_on(arena, command, first), reply);
    }
    TRY(catalog_register(call));
    const bson_t *all;
    TRY(server_list_indexes(call, first, &all));
    const bson_t *visible = indexes_visible(arena, all);
    if (*first_seen) {
        visible = *first_seen;
    }
    const bson_t *names = selected_names(arena, visible, &selector);
    if (!names) {
        return report_bad_selector(call, command, first, all, &selector, reply);
    }
    *first_seen = arena_copy(&call->call_arena, visible);
    *reply = drop_reply(arena, visible, &selector);
    TRY(record_remove_indexes(call, names));
    const tables_t tables = indexes_tables(call, visible);
    TRY(indexes_drop_from_tables(call, &tables, names));
    return ttl_end_sync_rows(call, indexes_except(arena, visible, catalog_record(call)->indexes));
}
