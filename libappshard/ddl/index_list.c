#include "ddl/index_list.h"

#include "catalog/catalog.h"
#include "ddl/physical.h"
#include "plan/schema.h"
#include "server/commands.h"

const bson_t *indexes_visible(arena_t *arena, const bson_t *indexes)
{
    list_t visible = list_new(arena);
    DOC_EACH (element, indexes) {
        if (!index_is_own(iter_doc(arena, &element))) {
            list_add_iter(&visible, &element);
        }
    }
    return visible.doc;
}

const bson_t *indexes_names(arena_t *arena, const bson_t *indexes)
{
    list_t names = list_new(arena);
    DOC_EACH (element, indexes) {
        const char *name = doc_string(iter_doc(arena, &element), "name");
        list_add_string(&names, name ? name : "");
    }
    return names.doc;
}

const bson_t *indexes_except(arena_t *arena, const bson_t *indexes, const bson_t *others)
{
    list_t rest = list_new(arena);
    DOC_EACH (element, indexes) {
        bson_iter_t name;
        const bool has_name = doc_find(iter_doc(arena, &element), "name", &name);
        if (!has_name || !index_find(arena, others, &name)) {
            list_add_iter(&rest, &element);
        }
    }
    return rest.doc;
}

const bson_t *indexes_for_table(call_t *call, const table_t *table, const bson_t *indexes)
{
    return schema_callers_indexes(&call->arena, catalog_layout(call), table, indexes);
}

const bson_t *indexes_replaced_names(call_t *call, const table_t *table, const bson_t *indexes)
{
    arena_t *arena = &call->arena;
    const bson_t *own = schema_indexes(arena, catalog_layout(call), table, NULL);
    const bson_t *combined = schema_indexes(arena, catalog_layout(call), table, indexes);
    return indexes_names(arena, indexes_except(arena, own, combined));
}

tables_t indexes_tables(call_t *call, const bson_t *indexes)
{
    const layout_t *layout = catalog_layout(call);
    tables_t tables = {0};
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        if (table_is_log(table) || !bson_empty(indexes_for_table(call, table, indexes))) {
            VEC_PUSH(&call->arena, tables, table);
        }
    }
    return tables;
}

status_t indexes_read_visible(call_t *call, const char *collection, const bson_t **indexes)
{
    const bson_t *all;
    TRY(server_list_indexes(call, collection, &all));
    *indexes = indexes_visible(&call->arena, all);
    return STATUS_OK;
}

status_t indexes_list(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    /* A collection has at most 64 indexes. So once the caller's batch size is left out, all of them
     * come in the first batch. */
    const bson_t *unbatched = doc_except(arena, command, NAMES("cursor"));
    const bson_t *listed;
    TRY(run_read_command(call, command_on(arena, unbatched, ddl_first(call, &existing)), &listed));
    const bson_t *visible = indexes_visible(arena, doc_child(arena, listed, "cursor.firstBatch"));
    *reply = DOC(arena, "cursor", "{", "id", BCON_INT64(0), "ns",
                 BCON_UTF8(call_namespace(call, call->target.name)), "firstBatch",
                 BCON_ARRAY(visible), "}", "ok", BCON_DOUBLE(1));
    return STATUS_OK;
}
