#include "ddl/physical.h"

#include "base/invariant.h"
#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/ownership.h"
#include "catalog/provision.h"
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
status_t await_exclusive_lock(call_t *call, const char *name)
{
    const arena_t mark = call->arena;
    const bson_t *command = DOC(&call->arena, "dropIndexes", BCON_UTF8(name), "index", "");
    const status_t status = run_internal_write(call, DURABILITY_PRIMARY, command, NULL);
    arena_rewind(&call->arena, &mark);
    return as_wait(status);
}

/* dropIndexes does not wait where the collection is absent. A rename does, and no collection has
 * the UUID of zeros that this one expects. */
status_t await_making_transactions(call_t *call, const char *name)
{
    if (catalog_deployment(call) != DEPLOYMENT_REPLICA_SET) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    const char *namespace = call_namespace(call, name);
    bson_t *command = DOC(&call->arena, "renameCollection", BCON_UTF8(namespace), "to",
                          BCON_UTF8(arena_printf(&call->arena, "%s_", namespace)));
    destination_expect_uuid(&(destination_t){.name = name, .has_uuid = true}, command);
    const status_t status = run_internal_read(call, "admin", command, NULL);
    arena_rewind(&call->arena, &mark);
    return as_wait(status);
}

static status_t await_exclusive_locks(call_t *call)
{
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (t, layout->tables) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], &names);
        VEC_EACH (i, existing.names) {
            const status_t status = await_exclusive_lock(call, existing.names.items[i]);
            /* The command itself may need no right to drop indexes. */
            TRY(status_tolerate(status, SERVER_UNAUTHORIZED));
        }
    }
    return STATUS_OK;
}

static bool asks_for_new_index(call_t *call, const bson_t *command)
{
    arena_t *arena = &call->arena;
    DOC_EACH (element, doc_child(arena, command, "indexes")) {
        bson_iter_t name;
        if (doc_find(iter_doc(arena, &element), "name", &name) &&
            !index_find(arena, catalog_record(call)->indexes, &name)) {
            return true;
        }
    }
    return false;
}

/* A command that ran out of time midway would leave the collections unlike each other, or the
 * record locked. What takes long in DDL is the wait for open transactions, so that wait comes
 * first, under the limit, and the command then runs to its end. */
static status_t settle_time_limit(call_t *call, const bson_t *command)
{
    if (time_limit_left(call) == 0) {
        return STATUS_OK;
    }
    if (strcmp(doc_first_key(command), "createIndexes") != 0) {
        TRY(await_exclusive_locks(call));
        time_limit_suspend(call);
        return STATUS_OK;
    }
    /* An index build takes long itself, so it keeps the limit, and only taking it back must not
     * wait. A request for indexes that exist needs no exclusive lock. */
    if (!asks_for_new_index(call, command)) {
        return STATUS_OK;
    }
    return await_exclusive_locks(call);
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
    return settle_time_limit(call, command);
}

/* An adoption reads the schema for the last time under its lock, so a command that has come later
 * must start again under the new layout. */
status_t ddl_run_on_plain(call_t *call, const bson_t *command, const bson_t **reply)
{
    TRY(catalog_refresh(call));
    TRY(run_write_command(call, command, reply));
    time_limit_suspend(call);
    const status_t status = catalog_refresh(call);
    time_limit_resume(call);
    return status;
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

status_t drop_leftovers(call_t *call, const strings_t *names, bool only_retired)
{
    const strings_t leftovers = inventory_leftovers(call, names, only_retired);
    VEC_EACH (i, leftovers) {
        TRY(drop_physical(call, leftovers.items[i]));
    }
    return STATUS_OK;
}
