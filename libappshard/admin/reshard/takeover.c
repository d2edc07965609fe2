#include "admin/reshard/takeover.h"

#include "admin/reshard/fence.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/state.h"
#include "admin/reshard/switch.h"
#include "catalog/cache.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"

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
    /* The record is reset first, so that a run which resumes after a kill copies all anew. */
    TRY(state_reset_copying(migration));
    VEC_EACH (t, migration->built) {
        collection_set_t existing;
        TRY(inventory_of_table(migration->call, migration->built.items[t], &existing));
        VEC_EACH (i, existing.names) {
            TRY(owned_drop(migration, existing.names.items[i]));
        }
    }
    return STATUS_OK;
}

status_t takeover_to_resume(migration_t *migration)
{
    const bool was_released = !catalog_record(migration->call)->reshard.has_owner;
    TRY(state_claim(migration, false));
    TRY(switch_resolve(migration, !was_released));
    if (was_released || !catalog_is_resharding(migration->call)) {
        return STATUS_OK;
    }
    if (migration->kind == MIGRATION_ADOPTION) {
        return drop_new_tables(migration);
    }
    return move_new_tables(migration);
}

status_t takeover_to_abandon(migration_t *migration)
{
    TRY(state_claim(migration, false));
    TRY(switch_resolve(migration, false));
    TRY(fence_block_rename(migration, false));
    return drop_new_tables(migration);
}

status_t takeover_to_mend(call_t *call, const record_t *silent)
{
    const job_t job = {.call = call, .opts = DOC(&call->arena, "abandon", BCON_BOOL(true))};
    TRY(catalog_refresh(call));
    const record_t *record = catalog_record(call);
    if (!record_same_epoch(record, silent) ||
        record_heartbeat(record) != record_heartbeat(silent)) {
        return STATUS_OK;
    }
    migration_t migration =
        migration_new(&job, record->reshard.is_unsplit ? MIGRATION_UNSPLIT : MIGRATION_RESHARD);
    migration.durability = metadata_durability(call);
    TRY(migration_plan_resumed(&migration));
    const bson_t *entry;
    TRY(server_collection_entry(call, call_logical(call), &entry));
    /* The drop of that view may still come. The new log then keeps the name of its generation,
     * until the next run brings it home. An old log has no other name to be used under. */
    if (record->reshard.is_freeing_name && doc_has(entry, "options.viewOn")) {
        if (record->reshard.phase != RESHARD_SETTLING) {
            return STATUS_OK;
        }
        migration.goes_home = migration.to.is_plain = false;
    }
    TRY(state_claim(&migration, true));
    return switch_resolve(&migration, true);
}
