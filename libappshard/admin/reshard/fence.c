#include "admin/reshard/fence.h"

#include "admin/reshard/state.h"
#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/view.h"
#include "server/retry.h"

enum { INDEX_BUILD_POLL_MILLISECONDS = 50 };

/* ---- Commands that expect a UUID ---- */

static status_t look_up(call_t *call, const char *name, destination_t *collection, bool *is_view)
{
    const bson_t *entry;
    TRY(server_collection_entry(call, name, &entry));
    *collection = (destination_t){.name = name};
    destination_take_uuid(collection, entry);
    *is_view = entry && !collection->has_uuid;
    return STATUS_OK;
}

static status_t run_as_owner(migration_t *migration, const char *database, const bson_t *command)
{
    TRY(state_heartbeat_if_due(migration));
    return run_write_command_with(migration->call, database, migration->durability, command, NULL);
}

/* The server renames no collection while it builds an index there. A build of the program's is
 * ended, and its call starts again under the new layout. Any other is waited for. */
static status_t rename_by_uuid(migration_t *migration, const destination_t *collection,
                               const char *new_name)
{
    call_t *call = migration->call;
    bson_t *rename = rename_command(call, collection->name, new_name);
    destination_expect_uuid(collection, rename);
    retry_t retry = {0};
    for (;;) {
        const status_t status = run_as_owner(migration, "admin", rename);
        if (!status_has_code(status, SERVER_BACKGROUND_OPERATION_IN_PROGRESS) ||
            !retry_allowed(call, &retry, RETRY_LOST_RACE)) {
            return status;
        }
        DOC_EACH (name, indexes_names(&call->arena, catalog_record(call)->building)) {
            bson_t *drop = DOC(&call->arena, "dropIndexes", BCON_UTF8(collection->name), "index",
                               BCON_ITER(&name));
            destination_expect_uuid(collection, drop);
            status_ignore(run_as_owner(migration, call->target.database, drop));
        }
        clock_sleep_milliseconds(INDEX_BUILD_POLL_MILLISECONDS);
    }
}

status_t owned_rename(migration_t *migration, const char *name, const char *new_name)
{
    destination_t collection;
    bool is_view;
    TRY(look_up(migration->call, name, &collection, &is_view));
    return collection.has_uuid ? rename_by_uuid(migration, &collection, new_name) : STATUS_OK;
}

status_t owned_drop(migration_t *migration, const char *name)
{
    call_t *call = migration->call;
    destination_t collection;
    bool is_view;
    TRY(look_up(call, name, &collection, &is_view));
    bson_t *drop = DOC(&call->arena, "drop", BCON_UTF8(name));
    destination_expect_uuid(&collection, drop);
    return collection.has_uuid ? run_as_owner(migration, call->target.database, drop) : STATUS_OK;
}

/* ---- One name ---- */

typedef struct {
    const char *name;    /* The collection's name under the old layout, where the fence stands. */
    const char *renamed; /* Where its documents are while the fence stands. */
    aside_kind_t kind;
    const strings_t *collections; /* Those that existed at the start. */
} fence_t;

static status_t set_aside(migration_t *migration, const fence_t *fence, const char *name)
{
    return owned_rename(migration, name, inventory_new_aside_name(migration->call, fence->kind));
}

static status_t raise_fence(migration_t *migration, const fence_t *fence)
{
    call_t *call = migration->call;
    if (!strings_contain(fence->collections, fence->renamed)) {
        TRY(owned_rename(migration, fence->name, fence->renamed));
    }
    retry_t retry = {0};
    for (;;) {
        const status_t status =
            run_as_owner(migration, call->target.database, fence_command(call, fence->name));
        if (!status_has_code(status, SERVER_NAMESPACE_EXISTS) ||
            !retry_allowed(call, &retry, RETRY_LOST_RACE)) {
            return status;
        }
        destination_t late;
        bool is_view;
        TRY(look_up(call, fence->name, &late, &is_view));
        if (is_view) {
            return STATUS_OK;
        }
        TRY(set_aside(migration, fence, fence->name));
    }
}

static status_t drop_view(migration_t *migration, const char *name, bool *was_view)
{
    call_t *call = migration->call;
    destination_t collection;
    TRY(look_up(call, name, &collection, was_view));
    if (!*was_view) {
        return STATUS_OK;
    }
    TRY(state_note_freeing_name(migration, true));
    return run_as_owner(migration, call->target.database,
                        DOC(&call->arena, "drop", BCON_UTF8(name)));
}

static status_t lower_fence(migration_t *migration, const fence_t *fence)
{
    destination_t renamed;
    bool is_view;
    TRY(look_up(migration->call, fence->renamed, &renamed, &is_view));
    retry_t retry = {0};
    while (renamed.has_uuid) {
        TRY(drop_view(migration, fence->name, &is_view));
        TRY(is_view ? STATUS_OK : set_aside(migration, fence, fence->name));
        const status_t status = rename_by_uuid(migration, &renamed, fence->name);
        if (!status_has_code(status, SERVER_NAMESPACE_EXISTS) ||
            !retry_allowed(migration->call, &retry, RETRY_LOST_RACE)) {
            TRY(status);
            return state_note_freeing_name(migration, false);
        }
    }
    return STATUS_OK;
}

/* ---- All of them ---- */

/* A switch of format 2 that was killed may have left what it had set aside under this name. */
static status_t act_on(migration_t *migration, const fence_t *fence,
                       status_t (*act)(migration_t *, const fence_t *))
{
    const arena_t mark = migration->call->arena;
    const char *late = arena_printf(&migration->call->arena, "%s.appshard_late", fence->name);
    TRY(strings_contain(fence->collections, late) ? set_aside(migration, fence, late) : STATUS_OK);
    TRY(act(migration, fence));
    arena_rewind(&migration->call->arena, &mark);
    return STATUS_OK;
}

/* Acts on each collection that the switch renames, and that exists under either of its names. */
static status_t for_each_fence(migration_t *migration, size_t tables,
                               status_t (*act)(migration_t *, const fence_t *))
{
    call_t *call = migration->call;
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    for (size_t t = 0; t < tables; t++) {
        const table_t *before = &migration->from.tables.items[t];
        const table_t *after = &migration->renamed.tables.items[t];
        const collection_set_t sides[] = {inventory_select(call, before, &names),
                                          inventory_select(call, after, &names)};
        for (size_t side = 0; side < 2 && migration_renames_table(migration, t); side++) {
            VEC_EACH (i, sides[side].partitions) {
                const partition_t partition = sides[side].partitions.items[i];
                const fence_t fence = {catalog_partition_name(call, before, partition),
                                       catalog_partition_name(call, after, partition),
                                       t == 0 ? ASIDE_DOCUMENTS : ASIDE_ROWS, &names};
                if (side == 0 || !inventory_has(&sides[0], &partition)) {
                    TRY(act_on(migration, &fence, act));
                }
            }
        }
    }
    return STATUS_OK;
}

status_t fences_raise(migration_t *migration, size_t tables)
{
    migration->log = layout_log(&migration->renamed);
    return for_each_fence(migration, tables, raise_fence);
}

status_t fences_lower(migration_t *migration)
{
    migration->log = layout_log(&migration->from);
    return for_each_fence(migration, migration->from.tables.count, lower_fence);
}

/* Where both exist and the staged one is empty, a woken owner has made that again. */
static status_t unstage(migration_t *migration, const fence_t *fence)
{
    if (strings_contain(fence->collections, fence->name)) {
        bool has_documents;
        TRY(collection_has_documents(migration->call, fence->renamed, &has_documents));
        if (!has_documents) {
            return owned_drop(migration, fence->renamed);
        }
        TRY(set_aside(migration, fence, fence->name));
    }
    return owned_rename(migration, fence->renamed, fence->name);
}

status_t fence_unstage_log(migration_t *migration)
{
    call_t *call = migration->call;
    const table_t *staged = layout_log(&migration->to);
    const table_t log = table_unstaged(staged);
    strings_t names = {0};
    TRY(staged->is_staged ? inventory_collection_names(call, &names) : STATUS_OK);
    const collection_set_t existing = inventory_select(call, staged, &names);
    VEC_EACH (i, existing.names) {
        const fence_t fence = {catalog_partition_name(call, &log, existing.partitions.items[i]),
                               existing.names.items[i], ASIDE_DOCUMENTS, &names};
        TRY(act_on(migration, &fence, unstage));
    }
    return STATUS_OK;
}

status_t fence_move_log_home(migration_t *migration)
{
    call_t *call = migration->call;
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    const table_t log = table_unstaged(layout_log(&migration->to));
    const fence_t fence = {call_logical(call), catalog_partition_name(call, &log, (partition_t){0}),
                           ASIDE_DOCUMENTS, &names};
    TRY(act_on(migration, &fence, lower_fence));
    /* A log that was never written to has no collection. */
    bool was_view;
    return drop_view(migration, fence.name, &was_view);
}

bool fence_comes_first(const migration_t *migration)
{
    return table_has_logical_name(layout_log(&migration->from)) &&
           migration_renames_table(migration, 0);
}

status_t fence_block_rename(migration_t *migration, bool blocks)
{
    call_t *call = migration->call;
    if (!fence_comes_first(migration)) {
        return STATUS_OK;
    }
    const char *name =
        catalog_partition_name(call, layout_log(&migration->renamed), (partition_t){0});
    destination_t collection;
    bool is_view;
    TRY(look_up(call, name, &collection, &is_view));
    if (blocks == is_view) {
        return STATUS_OK;
    }
    return run_as_owner(migration, call->target.database,
                        blocks ? fence_command(call, name)
                               : DOC(&call->arena, "drop", BCON_UTF8(name)));
}
