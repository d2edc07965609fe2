#include "admin/reshard/takeover.h"

#include "admin/reshard/owned.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/state.h"
#include "admin/reshard/undo.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"

/* Where both exist, a woken owner has made the earlier one again, and it is of no use. */
static status_t gather_generation(migration_t *migration, const table_t *earlier,
                                  const table_t *table)
{
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    const collection_set_t left = inventory_select(call, earlier, &names);
    VEC_EACH (i, left.names) {
        const char *new_name = catalog_partition_name(call, table, left.partitions.items[i]);
        if (strings_contain(&names, new_name)) {
            TRY(owned_drop(migration, left.names.items[i]));
        } else {
            TRY(owned_rename(migration, left.names.items[i], new_name));
        }
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

/* A takeover may itself have been killed, so collections may lie in any generation of this run. */
static status_t gather_new_tables(migration_t *migration)
{
    VEC_EACH (t, migration->built) {
        const table_t *table = migration->built.items[t];
        const uint32_t first = migration_first_generation(migration, table->name);
        table_t earlier = *table;
        while (earlier.generation > first) {
            earlier.generation--;
            TRY(gather_generation(migration, &earlier, table));
        }
    }
    return STATUS_OK;
}

static status_t move_new_tables(migration_t *migration)
{
    VEC_EACH (t, migration->to.tables) {
        table_t *table = &migration->to.tables.items[t];
        if (table->state == TABLE_BUILDING) {
            table->generation++;
        }
    }
    TRY(migration_check_built_names(migration));
    TRY(state_save_tables(migration));
    return gather_new_tables(migration);
}

/* Query tables that held rows before an adoption are the program's own, and must stay. */
static status_t drop_new_tables(migration_t *migration)
{
    if (catalog_record(migration->call)->reshard.found_rows) {
        return STATUS_OK;
    }
    TRY(gather_new_tables(migration));
    return undo_build(migration);
}

status_t takeover_to_resume(migration_t *migration)
{
    const bool was_released = !catalog_record(migration->call)->reshard.has_owner;
    TRY(state_claim(migration));
    if (was_released) {
        return STATUS_OK;
    }
    /* Other calls may be waiting for a switch that the former owner began. */
    TRY(undo_switch(migration));
    if (migration->kind == MIGRATION_ADOPTION) {
        return drop_new_tables(migration);
    }
    return move_new_tables(migration);
}

status_t takeover_to_abandon(migration_t *migration)
{
    TRY(state_claim(migration));
    TRY(undo_switch(migration));
    return drop_new_tables(migration);
}
