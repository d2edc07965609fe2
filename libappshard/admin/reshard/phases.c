/* The steps of a migration, in their order. */
#include "admin/reshard/phases.h"

#include "admin/make_tables.h"
#include "admin/reshard/change_applier.h"
#include "admin/reshard/copies.h"
#include "admin/reshard/fence.h"
#include "admin/reshard/log_copy.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/schema.h"
#include "admin/reshard/state.h"
#include "admin/reshard/undo.h"
#include "admin/verify/audit.h"
#include "base/clock.h"
#include "catalog/cache.h"
#include "catalog/record_update.h"

enum {
    MAX_QUICK_ROUND_MILLISECONDS = 400,
    MAX_CATCH_UP_ROUNDS = 20,
    LEASE_POLL_MILLISECONDS = 100,
};

typedef struct {
    migration_t *migration;
    job_t job; /* The migration's job, with keep_up() as its hook. */
    change_applier_t applier;
    int64_t started_at; /* The run has been in the record since this moment at the latest. */
    int64_t repaired;   /* The faults that audits have found in the new tables. */
} runner_t;

/* Keeps the run alive and the new tables current during a long step. The newest heartbeat may not
 * be in the change stream yet, so this stops at the one before, and seldom has to wait. */
static status_t keep_up(void *context)
{
    runner_t *runner = context;
    TRY(state_heartbeat_if_due(runner->migration));
    return change_applier_advance_to(&runner->applier, runner->migration->heartbeat - 1);
}

/* ---- Verifying ---- */

static status_t repair_copies(const faults_t *faults, const fault_tally_t *tally, void *context)
{
    (void)tally;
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

static status_t verify_copies(runner_t *runner)
{
    migration_t *migration = runner->migration;
    const audit_spec_t spec = {.job = &runner->job,
                               .log = migration->log,
                               .copies = migration->built,
                               .repair = repair_copies,
                               .repair_context = runner};
    audit_result_t result;
    TRY(change_applier_catch_up(&runner->applier));
    TRY(audit_run(&spec, &result));
    return state_add_history(migration, "verified");
}

/* ---- Switching ---- */

/* Returns the moment after which no process can trust a record from before the run; see
 * catalog/restart.h. Before an adoption there was no record to trust. */
static int64_t leases_end_at(const runner_t *runner)
{
    if (runner->migration->is_adoption) {
        return 0;
    }
    return runner->started_at + (int64_t)CATALOG_LEASE_END_MILLISECONDS * 1000;
}

/* Other calls wait while the switch applies the last changes. So this catches up until a round is
 * quick, which shows that few are left, or until more rounds seem of no use. */
static status_t catch_up_before_switch(runner_t *runner)
{
    for (int rounds = 0;; rounds++) {
        const int64_t quick_until =
            bson_get_monotonic_time() + (int64_t)MAX_QUICK_ROUND_MILLISECONDS * 1000;
        TRY(migration_align_schema(runner->migration, &runner->job));
        TRY(change_applier_catch_up(&runner->applier));
        TRY(job_progress(&runner->job, "catching up", rounds, -1));
        if (!clock_passed(leases_end_at(runner))) {
            clock_sleep_milliseconds(LEASE_POLL_MILLISECONDS);
        } else if (rounds >= MAX_CATCH_UP_ROUNDS || !clock_passed(quick_until)) {
            return STATUS_OK;
        }
    }
}

static status_t prepare_switch(runner_t *runner)
{
    TRY(undo_switch(runner->migration));
    TRY(catch_up_before_switch(runner));
    return migration_check_renamed_names(runner->migration);
}

/* Brings the log to rest, and makes the new tables equal to it. Without a change stream only an
 * audit can do that, which takes long, so reads are let in again meanwhile. */
static status_t finish_behind_fences(runner_t *runner)
{
    migration_t *migration = runner->migration;
    TRY(fences_raise(migration));
    if (!runner->applier.stream && migration->built.count > 0) {
        TRY(state_hold_writes(migration));
        TRY(verify_copies(runner));
    }
    TRY(change_applier_catch_up(&runner->applier));
    if (runner->applier.deferred_ids.count > 0) {
        return status_refusal(
            migration->call, APPSHARD_ERROR_REFUSED,
            "a unique index of the new layout turns documents away that the old one took, or the "
            "log has an id twice; \"appshard verify\" lists such ids");
    }
    return STATUS_OK;
}

/* A program may change an index just before the lock. Another round then aligns it. */
static status_t lock_with_aligned_schema(runner_t *runner, int64_t *locked_at)
{
    migration_t *migration = runner->migration;
    retry_t retry = {0};
    for (;;) {
        TRY(prepare_switch(runner));
        *locked_at = bson_get_monotonic_time();
        TRY(state_lock_for_switch(migration));
        if (migration_schema_is_aligned(migration)) {
            return STATUS_OK;
        }
        TRY(record_retry_after_change(migration->call, &retry));
    }
}

static status_t switch_layout(runner_t *runner)
{
    migration_t *migration = runner->migration;
    int64_t locked_at = 0;
    status_t status = lock_with_aligned_schema(runner, &locked_at);
    if (!status) {
        status = finish_behind_fences(runner);
    }
    if (status) {
        status_ignore(undo_switch(migration));
        return status;
    }
    TRY(state_commit_switch(migration));
    const int64_t locked_for = bson_get_monotonic_time() - locked_at;
    BSON_APPEND_DOUBLE(migration->job->report, "switch_seconds",
                       (double)locked_for / MICROSECONDS_PER_SECOND);
    doc_append_count(migration->job->report, "mended", runner->repaired);
    return STATUS_OK;
}

/* ---- The whole run ---- */

static status_t build_and_switch(runner_t *runner)
{
    migration_t *migration = runner->migration;
    TRY(undo_switch(migration)); /* An earlier run may have been killed within its switch. */
    TRY(migration_align_schema(migration, &runner->job));
    const reshard_phase_t phase = catalog_record(migration->call)->reshard.phase;
    if (phase == RESHARD_COPYING && migration->built.count > 0) {
        TRY(log_copy_run(migration, &runner->job));
    }
    /* A change stream makes the server examine every write to the database, which for the run's own
     * copies would cost more than making them. So it starts only now, before the audit. */
    TRY(change_applier_start(&runner->applier, migration));
    if (runner->applier.stream) {
        TRY(verify_copies(runner));
    }
    return switch_layout(runner);
}

/* The new layout may want other indexes on the tables that it has kept. A second run would find the
 * layout unchanged and not make them, so the caller cannot stop this step. */
static status_t index_new_layout(const migration_t *migration)
{
    const job_t job = job_unstoppable(migration->job);
    const tables_t tables = layout_tables_from(&migration->call->arena, &migration->to, 0);
    made_collections_t made;
    return make_tables(&job, &tables, (ahead_t){0}, &made);
}

/* Returns the failure to report. A command that has lost its answer may still land, so the run is
 * then left to be taken over as after a kill. */
static status_t stop_run(migration_t *migration, status_t failure)
{
    if (status_is(failure, FAILURE_OUTCOME_UNKNOWN)) {
        return failure;
    }
    const status_t released = state_release(migration);
    /* A takeover or a drop is what has taken the collection away, and the release says so. */
    if (released && status_is(failure, FAILURE_COLLECTION_LOST)) {
        return released;
    }
    return failure;
}

status_t phases_run(migration_t *migration)
{
    /* On one oplog a write cannot outlive those before it. So the run's writes need not wait for
     * the caller's write concern, if one write at the end does. A cluster has many oplogs. */
    if (catalog_deployment(migration->call) != DEPLOYMENT_CLUSTER) {
        migration->durability = DURABILITY_PRIMARY;
    }
    runner_t runner = {.migration = migration, .started_at = bson_get_monotonic_time()};
    runner.job = job_with_hook(migration->job, keep_up, &runner);
    const status_t status = build_and_switch(&runner);
    if (status) {
        return stop_run(migration, status);
    }
    TRY(state_await_write_concern(migration->call));
    return index_new_layout(migration);
}
