/* The steps of a migration, in their order. */
#include "admin/reshard/phases.h"

#include "admin/reshard/log_copy.h"
#include "admin/reshard/schema.h"
#include "admin/reshard/state.h"
#include "admin/reshard/switch.h"
#include "admin/set_aside.h"
#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/gate.h"
#include "catalog/view.h"
#include "ddl/physical.h"
#include "server/commands.h"

static status_t build_and_switch(runner_t *runner)
{
    migration_t *migration = runner->migration;
    TRY(migration_align_schema(migration, &runner->job));
    if (catalog_record(migration->call)->reshard.phase == RESHARD_COPYING) {
        TRY(migration->built.count > 0 ? log_copy_run(migration, &runner->job) : STATUS_OK);
        TRY(state_finish_copying(migration));
    }
    runner->notice_ends_at =
        clock_after_seconds(migration->is_locked_throughout ? 0 : GATE_NOTICE_SECONDS);
    TRY(migration_build_deferred_indexes(migration, &runner->job));
    /* A change stream makes the server examine every write to the database, which for the run's own
     * copies would cost more than making them. So it starts only now, before the audit. */
    TRY(change_applier_start(&runner->applier, migration));
    if (runner->applier.stream) {
        TRY(runner_verify(runner));
    }
    return switch_layout(runner);
}

/* These writes belong to the layout that is in use, and so pass through its locks and its gate.
 * The switch stands even if they fail, and the next purge or repair tries them again. */
static void put_back_what_is_aside(call_t *call)
{
    call_t write;
    call_start_nested(&write, call, &call->target, CALL_WRITE);
    status_t status = catalog_refresh(&write);
    status = status ? status : set_aside_finish_all(&write, false);
    if (status) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard", "%s", status_reason(status));
    }
    call_finish(&write);
}

/* The caller cannot stop this step, so that the job does not end with a layout half in place. */
status_t phases_finish(const job_t *job)
{
    call_t *call = job->call;
    put_back_what_is_aside(call);
    if (catalog_is_plain(call)) {
        return indexes_drop_own(call, call_logical(call));
    }
    TRY(view_sync(call));
    const job_t unstoppable = job_unstoppable(job);
    return job_make_tables(&unstoppable, &(table_work_t){.coming = PRESENT_PERIODS});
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
    runner_t runner;
    runner_init(&runner, migration);
    /* A takeover has finished the run if it found it settling. */
    const status_t status =
        catalog_is_resharding(migration->call) ? build_and_switch(&runner) : STATUS_OK;
    if (status) {
        return stop_run(migration, status);
    }
    TRY(await_durability(migration->call, DURABILITY_CALLERS));
    return phases_finish(migration->job);
}
