#include "admin/reshard/runner.h"

#include "admin/reshard/copies.h"
#include "admin/reshard/state.h"
#include "admin/verify/audit.h"
#include "catalog/cache.h"
#include "plan/ttl.h"

/* Keeps the run alive and the new tables current during a long step. The newest heartbeat may not
 * be in the change stream yet, so this stops at the one before, and seldom has to wait. */
static status_t keep_up(void *context)
{
    runner_t *runner = context;
    TRY(state_heartbeat_if_due(runner->migration));
    return change_applier_advance_to(&runner->applier, runner->migration->heartbeat - 1);
}

void runner_init(runner_t *runner, migration_t *migration)
{
    *runner = (runner_t){.migration = migration};
    runner->job = job_with_hook(migration->job, keep_up, runner);
}

static status_t repair_copies(const faults_t *faults, void *context)
{
    runner_t *runner = context;
    call_t *call = runner->migration->call;
    log_changes_t changes = log_changes_new(&call->arena);
    VEC_EACH (i, *faults) {
        const fault_t *fault = &faults->items[i];
        if (fault->kind == FAULT_REPEATED_ID) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "the log has an id twice, once in %s, and one of the two would "
                                  "be lost; \"appshard verify\" lists them",
                                  fault->collection);
        }
        log_changes_add(&call->arena, &changes, &fault->id, fault->log_collection,
                        fault_is_surplus_row(fault));
    }
    runner->repaired += (int64_t)faults->count;
    return copies_sync(runner->migration, &changes, &runner->applier.deferred_ids);
}

/* The new tables keep an index that the program has dropped until their schema is next aligned. */
static const bson_t *ttls_of_new_tables(call_t *call)
{
    const bson_t *schema = catalog_record(call)->reshard.schema;
    return ttl_indexes(&call->arena, doc_child(&call->arena, schema, "indexes"));
}

status_t runner_verify(runner_t *runner)
{
    migration_t *migration = runner->migration;
    const audit_spec_t spec = {.job = &runner->job,
                               .log = migration->log,
                               .copies = migration->built,
                               .repair = repair_copies,
                               .repair_context = runner};
    audit_result_t result;
    runner->audited_ttls =
        arena_copy(&migration->call->call_arena, ttls_of_new_tables(migration->call));
    TRY(change_applier_catch_up(&runner->applier));
    TRY(audit_run(&spec, &result));
    return state_add_history(migration, "verified");
}

status_t runner_verify_if_ttl_has_changed(runner_t *runner)
{
    call_t *call = runner->migration->call;
    const bson_t *ttls = ttls_of_new_tables(call);
    if (!runner->audited_ttls || bson_equal(runner->audited_ttls, ttls)) {
        return STATUS_OK;
    }
    /* A first TTL index removes only what the log will lose too, so it needs no audit. It is
     * remembered, because a later change to it does need one. */
    if (bson_empty(runner->audited_ttls)) {
        runner->audited_ttls = arena_copy(&call->call_arena, ttls);
        return STATUS_OK;
    }
    return runner_verify(runner);
}
