#include "ddl/physical.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/ownership.h"
#include "catalog/provision.h"
#include "catalog/record_update.h"
#include "plan/schema.h"
#include "server/session.h"
#include "server/time_limit.h"
#include "write/write.h"

/* No command only takes a collection's exclusive lock. So each wait is a command that takes it, and
 * that the server must then reject. */
static status_t as_wait(status_t status)
{
    const bool has_waited =
        status_is_rejection(status) && !status_has_code(status, SERVER_MAX_TIME_MS_EXPIRED);
    return has_waited ? STATUS_OK : status;
}

/* No index can have an empty name, so this command drops nothing. */
status_t await_exclusive_lock(call_t *call, const char *name, int32_t milliseconds)
{
    const arena_t mark = call->arena;
    const bson_t *command = DOC(&call->arena, "dropIndexes", BCON_UTF8(name), "index", "",
                                "maxTimeMS", BCON_INT32(milliseconds));
    const status_t status = run_internal_write(call, DURABILITY_PRIMARY, command, NULL);
    arena_rewind(&call->arena, &mark);
    return as_wait(status);
}

/* dropIndexes does not wait where the collection is absent. A rename does, and no collection has
 * the UUID of zeros that this one expects. */
status_t await_making_transactions(call_t *call, const char *name, int32_t milliseconds)
{
    if (catalog_deployment(call) != DEPLOYMENT_REPLICA_SET) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    const char *namespace = call_namespace(call, name ? name : provision_lock_name(call));
    bson_t *command = DOC(&call->arena, "renameCollection", BCON_UTF8(namespace), "to",
                          BCON_UTF8(arena_printf(&call->arena, "%s_", namespace)), "maxTimeMS",
                          BCON_INT32(milliseconds));
    destination_expect_uuid(&(destination_t){.name = name, .has_uuid = true}, command);
    const status_t status = run_internal_read(call, "admin", command, NULL);
    arena_rewind(&call->arena, &mark);
    return as_wait(status);
}

static status_t await_exclusive_locks(call_t *call)
{
    TRY(status_tolerate_kind(await_making_transactions(call, NULL, NO_TIME_LIMIT),
                             FAILURE_UNAUTHORIZED));
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (t, layout->tables) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], &names);
        VEC_EACH (i, existing.names) {
            const status_t status =
                await_exclusive_lock(call, existing.names.items[i], NO_TIME_LIMIT);
            /* The command itself may need no right to drop indexes. */
            TRY(status_tolerate_kind(status, FAILURE_UNAUTHORIZED));
        }
    }
    return STATUS_OK;
}

/* A command that ran out of time midway would leave the collections unlike each other, or the
 * record locked. What takes long in DDL is the wait for open transactions, so that wait comes
 * first, under the limit, and the command then runs to its end. */
status_t ddl_settle_time_limit(call_t *call)
{
    TRY(time_limit_left(call) > 0 ? await_exclusive_locks(call) : STATUS_OK);
    time_limit_suspend(call);
    return STATUS_OK;
}

void ddl_clear_the_way(call_t *call)
{
    if (catalog_uses_transactions(call)) {
        (void)sessions_end_stalled(call);
    }
}

status_t ddl_begin(call_t *call, const bson_t *command)
{
    INVARIANT(call->kind != CALL_READ);
    if (call->in_callers_transaction) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "%s changes many collections, which a transaction cannot; run it "
                              "before the transaction",
                              doc_first_key(command));
    }
    TRY(write_check_target(call));
    TRY(catalog_refresh(call));
    TRY(ownership_check_all(call));
    ddl_clear_the_way(call);
    return STATUS_OK;
}

status_t ddl_existing(call_t *call, collection_set_t *existing)
{
    TRY(catalog_open(call));
    return inventory_of_table(call, catalog_plan_input(call).opened, existing);
}

const char *ddl_first(call_t *call, const collection_set_t *existing)
{
    if (existing->names.count > 0) {
        return existing->names.items[0];
    }
    return catalog_partition_name(call, existing->table, first_partition(existing->table));
}

status_t ddl_make_first_partition(call_t *call)
{
    const table_t *log = catalog_log(call);
    destination_t first = destination_of(call, log, first_partition(log));
    return provision(call, &first, 1, PROVISION_VERIFIED);
}

bson_t *command_on(arena_t *arena, const bson_t *command, const char *collection)
{
    const char *name = doc_first_key(command);
    bson_t *copy = DOC(arena, BCON_UTF8(name), BCON_UTF8(collection));
    doc_append_except(copy, command, NAMES(name));
    return copy;
}

/* Another caller may have finished the work, and the names may then be in use again. */
static status_t hold_lock(call_t *call)
{
    const record_t *locked = catalog_record(call);
    if (locked->lock == LOCK_NONE) {
        return STATUS_OK;
    }
    record_t present;
    TRY(catalog_read_record(call, &present));
    const int64_t age =
        clock_now() - catalog_lease_end(call) + CATALOG_LEASE_SECONDS * MICROSECONDS_PER_SECOND;
    const bool is_held = record_same_epoch(&present, locked) && present.lock == locked->lock;
    return is_held && age < RECORD_HEARTBEAT_SECONDS * MICROSECONDS_PER_SECOND
               ? STATUS_OK
               : record_beat_lock(call);
}

status_t run_under_lock(call_t *call, const char *name, const char *database, bson_t *command,
                        const bson_t **reply)
{
    const bson_t *entry;
    TRY(server_collection_entry(call, name, &entry));
    TRY(hold_lock(call));
    destination_t collection = {.name = name};
    destination_take_uuid(&collection, entry);
    destination_expect_uuid(&collection, command);
    if (!entry) {
        return STATUS_OK;
    }
    const status_t status =
        reply ? run_write_command_with(call, database, DURABILITY_CALLERS, command, reply)
              : metadata_write(call, command, NULL);
    return status_tolerate(status_tolerate(status, SERVER_COLLECTION_UUID_MISMATCH),
                           SERVER_NAMESPACE_NOT_FOUND);
}

status_t drop_under_lock(call_t *call, const char *name)
{
    const arena_t mark = call->arena;
    TRY(run_under_lock(call, name, NULL, DOC(&call->arena, "drop", BCON_UTF8(name)), NULL));
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t drop_leftovers(call_t *call, const strings_t *names, bool only_retired)
{
    const strings_t leftovers = inventory_leftovers(call, names, only_retired);
    VEC_EACH (i, leftovers) {
        TRY(drop_under_lock(call, leftovers.items[i]));
    }
    return STATUS_OK;
}

status_t indexes_drop_own(call_t *call, const char *collection)
{
    arena_t *arena = &call->arena;
    const bson_t *all = NULL;
    TRY(status_tolerate(server_list_indexes(call, collection, &all), SERVER_NAMESPACE_NOT_FOUND));
    DOC_EACH (element, all) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_is_own_and_droppable(index)) {
            const bson_t *drop = DOC(arena, "dropIndexes", BCON_UTF8(collection), "index",
                                     BCON_UTF8(doc_string(index, "name")));
            TRY(status_tolerate(run_write_command(call, drop, NULL), SERVER_INDEX_NOT_FOUND));
        }
    }
    return STATUS_OK;
}

status_t ddl_present_schema(call_t *call, schema_t *schema)
{
    const record_t *record = catalog_record(call);
    *schema = record->schema;
    if (!table_has_logical_name(catalog_log(call)) || record->is_changing) {
        return STATUS_OK;
    }
    schema_t actual;
    TRY(preflight_read_schema(call, call_logical(call), &actual));
    if (record->is_plain) {
        *schema = actual;
        return STATUS_OK;
    }
    /* The collection may show a change that was recorded, or a switch that began, meanwhile. */
    TRY(catalog_refresh(call));
    if (catalog_record(call)->revision != record->revision) {
        return status_overtaken(call);
    }
    list_t indexes = list_new(&call->arena);
    list_add_all(&indexes, schema->indexes);
    list_add_all(&indexes, indexes_except(&call->arena, actual.indexes, schema->indexes));
    *schema =
        (schema_t){indexes.doc, bson_empty(actual.options) ? schema->options : actual.options};
    return STATUS_OK;
}
