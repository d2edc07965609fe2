#include "exec/inventory.h"

#include "exec/wire.h"
#include "layout/names.h"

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
