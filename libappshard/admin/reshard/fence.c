/* Raises and lowers fences. Each takes two commands, and between them the name is free. A late
 * write can then make a new collection under it, whose documents must not be lost; see
 * catalog/late_write.h. */
#include "admin/reshard/fence.h"

#include "admin/reshard/owned.h"
#include "admin/reshard/state.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/late_write.h"
#include "catalog/metadata_write.h"
#include "catalog/view.h"
#include "read/scan.h"
#include "server/retry.h"
#include "write/send.h"

enum { RESCUE_BATCH_SIZE = 1000 };

/* One collection that the switch renames. */
typedef struct {
    migration_t *migration;
    const char *name;    /* Its name under the old layout, where the fence stands. */
    const char *renamed; /* Where its documents are while the fence stands. */
    const char *late;    /* Where a collection that late writes have made is set aside. */
} fence_t;

static status_t rename_collection(migration_t *migration, const char *name, const char *new_name)
{
    call_t *call = migration->call;
    TRY(state_heartbeat_if_due(migration));
    const bson_t *command = rename_command(call, name, new_name);
    return run_write_command_with(call, "admin", migration->durability, command, NULL);
}

static status_t rescue_batch(const docs_t *docs, void *context)
{
    const fence_t *fence = context;
    const destination_t destination = {.name = fence->renamed};
    call_t *call = fence->migration->call;
    send_t inserts = send_to_one(call, SEND_INSERTS, &destination, *docs);
    inserts.durability = fence->migration->durability;
    TRY(state_heartbeat_if_due(fence->migration));
    TRY(send_statements(call, &inserts));
    VEC_EACH (i, *docs) {
        if (inserts.receipts[i].outcome == OUTCOME_REJECTED) {
            const bson_value_t id = doc_value(docs->items[i], "_id");
            TRY(late_write_reject(call, &id));
        }
    }
    return STATUS_OK;
}

/* The documents that were set aside join the others in the renamed collection. */
static status_t rescue_late_documents(fence_t *fence)
{
    call_t *call = fence->migration->call;
    TRY(scan_batches(call, fence->late, NULL, NULL, RESCUE_BATCH_SIZE, rescue_batch, fence));
    return owned_drop(fence->migration, fence->late);
}

/* Removes whatever has the old name. If that is a collection, a late write has made it, and more
 * may follow. So it is read only once a rename has put it out of their reach. */
static status_t free_name(fence_t *fence)
{
    call_t *call = fence->migration->call;
    const bson_t *entry;
    TRY(server_collection_entry(call, fence->name, true, &entry));
    if (!entry) {
        return STATUS_OK;
    }
    if (strcmp(doc_string(entry, "type"), "view") == 0) {
        TRY(state_heartbeat_if_due(fence->migration));
        return drop_physical(call, fence->name);
    }
    TRY(owned_rename(fence->migration, fence->name, fence->late));
    return rescue_late_documents(fence);
}

static status_t create_view(const fence_t *fence)
{
    call_t *call = fence->migration->call;
    TRY(state_heartbeat_if_due(fence->migration));
    const bson_t *command = fence_command(call, fence->name);
    return run_write_command_with(call, call->target.database, fence->migration->durability,
                                  command, NULL);
}

static status_t raise_fence(fence_t *fence)
{
    TRY(rename_collection(fence->migration, fence->name, fence->renamed));
    retry_t retry = {0};
    for (;;) {
        const status_t status = create_view(fence);
        if (!status_has_code(status, SERVER_NAMESPACE_EXISTS)) {
            return status;
        }
        if (!retry_allowed(fence->migration->call, &retry, RETRY_LOST_RACE)) {
            return status;
        }
        TRY(free_name(fence));
    }
}

static status_t lower_fence(fence_t *fence)
{
    retry_t retry = {0};
    for (;;) {
        TRY(free_name(fence));
        const status_t status = rename_collection(fence->migration, fence->renamed, fence->name);
        if (!status_has_code(status, SERVER_NAMESPACE_EXISTS)) {
            return status;
        }
        if (!retry_allowed(fence->migration->call, &retry, RETRY_LOST_RACE)) {
            return status;
        }
    }
}

static fence_t fence_between(migration_t *migration, const char *name, const char *renamed)
{
    return (fence_t){.migration = migration,
                     .name = name,
                     .renamed = renamed,
                     .late = arena_printf(&migration->call->arena, "%s.appshard_late", name)};
}

/* Acts on each collection that the switch renames, and that exists under its name in `present`. The
 * log comes first, so that a writer meets a fence before it has written anything. */
static status_t for_each_fence(migration_t *migration, const layout_t *present,
                               status_t (*act)(fence_t *fence))
{
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    VEC_EACH (t, present->tables) {
        if (!migration_renames_table(migration, t)) {
            continue;
        }
        const table_t *before = &migration->from.tables.items[t];
        const table_t *after = &migration->renamed.tables.items[t];
        const partitions_t existing =
            inventory_select(call, &present->tables.items[t], &names).partitions;
        VEC_EACH (i, existing) {
            fence_t fence =
                fence_between(migration, catalog_partition_name(call, before, existing.items[i]),
                              catalog_partition_name(call, after, existing.items[i]));
            /* An earlier run may have been killed in the midst of a rescue. */
            if (strings_contain(&names, fence.late)) {
                TRY(rescue_late_documents(&fence));
            }
            TRY(act(&fence));
        }
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t fences_raise(migration_t *migration)
{
    migration->log = layout_log(&migration->renamed);
    return for_each_fence(migration, &migration->from, raise_fence);
}

status_t fences_lower(migration_t *migration)
{
    migration->log = layout_log(&migration->from);
    return for_each_fence(migration, &migration->renamed, lower_fence);
}

/* ---- Moving the new log home, which works as lowering a fence under the logical name ---- */

typedef enum { LOG_ABSENT, LOG_AWAY, LOG_HOME } log_location_t;

static status_t find_new_log(migration_t *migration, fence_t *fence, log_location_t *where)
{
    call_t *call = migration->call;
    const char *name = catalog_partition_name(call, layout_log(&migration->to), (partition_t){0});
    *fence = fence_between(migration, call_logical(call), name);
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    *where = LOG_AWAY;
    if (!strings_contain(&names, name)) {
        *where = strings_contain(&names, fence->name) ? LOG_HOME : LOG_ABSENT;
    }
    /* An earlier run may have been killed in the midst of a rescue. */
    if (strings_contain(&names, fence->late)) {
        fence_t rescue = *fence;
        rescue.renamed = *where == LOG_HOME ? fence->name : fence->renamed;
        return rescue_late_documents(&rescue);
    }
    return STATUS_OK;
}

status_t fence_move_log_home(migration_t *migration)
{
    fence_t fence;
    log_location_t where;
    TRY(find_new_log(migration, &fence, &where));
    TRY(state_note_moving_home(migration));
    if (where == LOG_AWAY) {
        return lower_fence(&fence);
    }
    /* A log that was never written to has no collection. */
    return free_name(&fence);
}

status_t fence_move_log_back(migration_t *migration)
{
    if (!catalog_record(migration->call)->reshard.is_moving_home) {
        return STATUS_OK;
    }
    fence_t fence;
    log_location_t where;
    TRY(find_new_log(migration, &fence, &where));
    if (where == LOG_HOME) {
        return raise_fence(&fence);
    }
    return status_tolerate(create_view(&fence), SERVER_NAMESPACE_EXISTS);
}
