#include "ddl/index_modify.h"

#include "catalog/inventory.h"
#include "catalog/record_update.h"
#include "ddl/index_drop.h"
#include "ddl/index_list.h"
#include "ddl/physical.h"
#include "ddl/ttl_end.h"
#include "plan/schema.h"
#include "plan/ttl.h"

#define INDEX_SELECTORS NAMES("name", "keyPattern")

static status_t check_is_possible(call_t *call, const bson_t *command)
{
    arena_t *arena = &call->arena;
    const bson_t *of_collection =
        doc_except(arena, command, NAMES("collMod", "index", "comment", "maxTimeMS"));
    const bson_t *of_index =
        doc_except(arena, doc_child(arena, command, "index"),
                   NAMES("name", "keyPattern", "hidden", "expireAfterSeconds"));
    if (!bson_empty(of_collection)) {
        return status_refusal(
            call, APPSHARD_ERROR_REFUSED,
            "collMod cannot change an index and \"%s\" at once under a layout; send "
            "two commands",
            doc_first_key(of_collection));
    }
    if (!bson_empty(of_index)) {
        return status_refusal(
            call, APPSHARD_ERROR_REFUSED,
            "collMod cannot change an index's \"%s\" under a layout; drop the index, "
            "and create it again",
            doc_first_key(of_index));
    }
    return STATUS_OK;
}

/* Returns the one index of the program's that the command selects, or NULL. */
static const bson_t *selected_index(call_t *call, const bson_t *command)
{
    const bson_t *selectors =
        doc_only(&call->arena, doc_child(&call->arena, command, "index"), INDEX_SELECTORS);
    bson_iter_t selector = doc_iter(selectors);
    if (bson_count_keys(selectors) != 1 || !bson_iter_next(&selector)) {
        return NULL;
    }
    return index_find_unambiguous(&call->arena, catalog_record(call)->indexes, &selector);
}

/* Returns the command for one collection, with the index selected by this name. */
static const bson_t *command_by_name(arena_t *arena, const bson_t *command, const char *collection,
                                     const char *name)
{
    bson_t *index = doc_except(arena, doc_child(arena, command, "index"), INDEX_SELECTORS);
    BSON_APPEND_UTF8(index, "name", name);
    bson_t *physical = doc_except(arena, command_on(arena, command, collection), NAMES("index"));
    BSON_APPEND_DOCUMENT(physical, "index", index);
    return physical;
}

/* Has the server say what is wrong with the selector. */
static status_t report_no_index(call_t *call, const bson_t *command, const char *first,
                                const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const bson_t *own = schema_indexes(arena, catalog_layout(call), catalog_log(call), NULL);
    DOC_EACH (selector, doc_only(arena, doc_child(arena, command, "index"), INDEX_SELECTORS)) {
        if (index_find(arena, own, &selector)) {
            return run_write_command(call, command_by_name(arena, command, first, ABSENT_INDEX),
                                     reply);
        }
    }
    return run_write_command(call, command_on(arena, command, first), reply);
}

static status_t modify_in_table(call_t *call, const bson_t *command, const table_t *table,
                                const char *name)
{
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    VEC_EACH (i, existing.names) {
        TRY(run_write_command(
            call, command_by_name(&call->arena, command, existing.names.items[i], name), NULL));
    }
    return STATUS_OK;
}

/* An index that gains a TTL is new to most query tables, and is made there from the record. */
static status_t modify_everywhere(call_t *call, const bson_t *command, const bson_t *index,
                                  const bson_t *changed)
{
    const bson_t *before = DOC(&call->arena, "0", BCON_DOCUMENT(index));
    const bson_t *after = DOC(&call->arena, "0", BCON_DOCUMENT(changed));
    const tables_t tables = indexes_tables(call, after);
    VEC_EACH (t, tables) {
        const table_t *table = tables.items[t];
        if (bson_empty(indexes_for_table(call, table, before))) {
            TRY(indexes_drop_from_table(call, table, indexes_replaced_names(call, table, after)));
        } else {
            TRY(modify_in_table(call, command, table, doc_string(index, "name")));
        }
    }
    if (doc_int(changed, "expireAfterSeconds") > doc_int(index, "expireAfterSeconds")) {
        return ttl_end_sync_rows(call, before);
    }
    return STATUS_OK;
}

/* The server validates the change on one collection before it is recorded. The others are listed
 * only after that, since any later one is made from the record. */
status_t index_modify(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    TRY(check_is_possible(call, command));
    TRY(ddl_begin(call, command));
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    const char *first = ddl_first(call, &existing);
    const bson_t *index = selected_index(call, command);
    if (!index) {
        return report_no_index(call, command, first, reply);
    }
    const char *name = doc_string(index, "name");
    const bson_t *changes = doc_except(arena, doc_child(arena, command, "index"), INDEX_SELECTORS);
    bson_t *changed = doc_except(arena, index, NAMES("expireAfterSeconds"));
    doc_append_only(changed, index_has_ttl(changes) ? changes : index, NAMES("expireAfterSeconds"));
    TRY(preflight_check_index(call, catalog_layout(call), catalog_record(call)->options, changed));
    TRY(run_write_command(call, command_by_name(arena, command, first, name), reply));
    TRY(record_change_index(call, name, changes));
    return modify_everywhere(call, command, index, changed);
}
