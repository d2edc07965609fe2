#include "catalog/inventory.h"

#include "catalog/catalog.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "server/commands.h"

bool inventory_names(call_t *call, strings_t *names)
{
    scratch_t *scratch = &call->scratch;
    const char *logical = call_logical(call);
    /* A range needs no escaping, as a pattern would: '`' is the character after '_'. */
    const bson_t *filter = DOC(scratch, "name", "{", "$gte", BCON_UTF8(logical), "$lt",
                               BCON_UTF8(scratch_printf(scratch, "%s`", logical)), "}");
    docs_t entries = {0};
    if (!wire_list_collections(call, filter, true, &entries)) {
        return false;
    }
    VEC_EACH (i, entries) {
        VEC_PUSH(scratch, *names, doc_string(entries.items[i], "name"));
    }
    return true;
}

static int compare_cells(const void *left, const void *right)
{
    return cell_compare(left, right);
}

scope_t inventory_select(call_t *call, const table_t *table, const strings_t *names)
{
    scope_t scope = {.table = table};
    VEC_EACH (i, *names) {
        cell_t cell;
        if (name_is_cell(names->items[i], call_logical(call), table, &cell)) {
            VEC_PUSH(&call->scratch, scope.cells, cell);
        }
    }
    if (scope.cells.count > 0) {
        qsort(scope.cells.items, scope.cells.count, sizeof(cell_t), compare_cells);
    }
    scope.names = cell_names(&call->scratch, call_logical(call), table, &scope.cells);
    return scope;
}

static void add_leftovers(call_t *call, const bson_t *tables, const strings_t *names,
                          bool only_retired, strings_t *leftovers)
{
    const layout_t *present = &call->catalog->layout;
    layout_t other;
    if (!tables_decode(&call->scratch, tables, present, &other)) {
        return;
    }
    VEC_EACH (i, *names) {
        bool belongs = false;
        cell_t cell;
        VEC_EACH (t, other.tables) {
            table_t table = other.tables.items[t];
            belongs = belongs || (table.state == TABLE_RETIRED &&
                                  name_is_cell(names->items[i], call_logical(call), &table, &cell));
            table.state = TABLE_READY;
            belongs = belongs || (!only_retired &&
                                  name_is_cell(names->items[i], call_logical(call), &table, &cell));
        }
        VEC_EACH (t, present->tables) {
            belongs = belongs && !name_is_cell(names->items[i], call_logical(call),
                                               &present->tables.items[t], &cell);
        }
        if (belongs) {
            strings_add_once(&call->scratch, leftovers, names->items[i]);
        }
    }
}

strings_t inventory_leftovers(call_t *call, const strings_t *names, bool only_retired)
{
    scratch_t *scratch = &call->scratch;
    const bson_t *record = call->catalog->record;
    strings_t leftovers = {0};
    DOC_EACH (tables, doc_child(scratch, record, "earlier")) {
        add_leftovers(call, iter_doc(scratch, &tables), names, only_retired, &leftovers);
    }
    if (!only_retired) {
        add_leftovers(call, doc_child(scratch, record, "reshard.tables"), names, false, &leftovers);
    }
    return leftovers;
}

bool inventory_of_table(call_t *call, const table_t *table, scope_t *existing)
{
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    *existing = inventory_select(call, table, &names);
    return true;
}

bool inventory_narrow(call_t *call, scope_t *scope)
{
    scope_t existing;
    if (!inventory_of_table(call, scope->table, &existing)) {
        return false;
    }
    cells_t kept = {0};
    for (size_t i = 0; i < scope->cells.count && existing.cells.count > 0; i++) {
        if (bsearch(&scope->cells.items[i], existing.cells.items, existing.cells.count,
                    sizeof(cell_t), compare_cells)) {
            VEC_PUSH(&call->scratch, kept, scope->cells.items[i]);
        }
    }
    if (kept.count == 0) {
        VEC_PUSH(&call->scratch, kept,
                 existing.cells.count > 0 ? existing.cells.items[0] : cell_anchor(scope->table));
    }
    scope->cells = kept;
    scope->names = cell_names(&call->scratch, call_logical(call), scope->table, &kept);
    return true;
}

/* A transaction sees the collections that it made, and a listing does not. */
bool inventory_narrow_if_wide(call_t *call, scope_t *scope)
{
    enum { FEW_COLLECTIONS = 8 };
    return scope->names.count <= FEW_COLLECTIONS || call_in_transaction(call) ||
           inventory_narrow(call, scope);
}
