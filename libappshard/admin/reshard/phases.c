/* The steps of a migration, in their order. */
#include "admin/reshard/phases.h"

#include "admin/reshard/log_copy.h"
#include "admin/reshard/schema.h"
#include "admin/reshard/state.h"
#include "admin/reshard/switch.h"
#include "admin/reshard/undo.h"
#include "catalog/catalog.h"
#include "catalog/view.h"
#include "ddl/physical.h"
#include "server/commands.h"

static status_t build_and_switch(runner_t *runner)
{
    migration_t *migration = runner->migration;
    TRY(undo_switch(migration)); /* An earlier run may have been killed within its switch. */
    TRY(migration_align_schema(migration, &runner->job));
    const reshard_phase_t phase = catalog_record(migration->call)->reshard.phase;
    if (phase == RESHARD_COPYING && migration->built.count > 0) {
        TRY(log_copy_run(migration, &runner->job));
    }
    TRY(migration_build_deferred_indexes(migration, &runner->job));
    /* A change stream makes the server examine every write to the database, which for the run's own
     * copies would cost more than making them. So it starts only now, before the audit. */
    TRY(change_applier_start(&runner->applier, migration));
    if (runner->applier.stream) {
        TRY(runner_verify(runner));
    }
    return switch_layout(runner);
}

/* The caller cannot stop this step, so that the job does not end with a layout half in place. */
status_t phases_finish(const job_t *job)
{
    call_t *call = job->call;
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
    const status_t status = build_and_switch(&runner);
    if (status) {
        return stop_run(migration, status);
    }
    /* Until the view stands, other clients get an error, so it does not wait for the concern. */
    TRY(view_sync(migration->call));
    TRY(await_durability(migration->call, DURABILITY_CALLERS));
    return phases_finish(migration->job);
}
