#include "admin/reshard/switch.h"

#include "admin/reshard/fence.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/schema.h"
#include "admin/reshard/state.h"
#include "base/clock.h"
#include "catalog/gate.h"
#include "catalog/inventory.h"
#include "catalog/record_update.h"
#include "catalog/view.h"
#include "ddl/physical.h"

enum {
    MAX_QUICK_ROUND_MILLISECONDS = 400,
    MAX_CATCH_UP_ROUNDS = 20,
    NOTICE_POLL_MILLISECONDS = 100,
    /* Other calls wait while a switch waits for a writer, so it soon gives up, and lets them work
     * for a while before it tries again. */
    MAX_WRITER_WAIT_MILLISECONDS = 700,
    WRITER_POLL_MILLISECONDS = 10,
    REST_MILLISECONDS = 1000,
};

/* ---- Ending a switch, in one direction or the other ---- */

static status_t take_back(migration_t *migration, bool may_be_awake)
{
    /* While writes are held, readers may use the renamed log, so they must be locked out. */
    if (catalog_record(migration->call)->reshard.phase == RESHARD_HOLDING) {
        TRY(state_lock_for_switch(migration));
    }
    TRY(fences_lower(migration));
    TRY(may_be_awake ? fence_block_rename(migration, true) : STATUS_OK);
    TRY(state_cancel_switch(migration));
    return view_sync(migration->call);
}

/* The fences would fail the view's readers, so they are turned to the new log first. */
static status_t settle(migration_t *migration)
{
    call_t *call = migration->call;
    const table_t log = table_unstaged(layout_log(&migration->to));
    const bool has_view = layout_has_view(&migration->from);
    TRY(fence_unstage_log(migration));
    TRY(has_view && log.state == TABLE_BUILDING ? view_show(call, &log) : STATUS_OK);
    TRY(fences_raise(migration, migration->from.tables.count));
    if (migration->goes_home) {
        TRY(fence_move_log_home(migration));
    } else if (has_view) {
        TRY(layout_has_view(&migration->to) ? view_show(call, &log) : view_remove(call));
    }
    TRY(state_commit_switch(migration));
    return view_sync(call);
}

status_t switch_resolve(migration_t *migration, bool may_be_awake)
{
    const reshard_phase_t phase = catalog_record(migration->call)->reshard.phase;
    if (phase == RESHARD_SETTLING) {
        return settle(migration);
    }
    return phase > RESHARD_VERIFYING ? take_back(migration, may_be_awake) : STATUS_OK;
}

/* ---- Stopping the writers ---- */

/* Other calls wait while the switch applies the last changes. So this catches up until a round is
 * quick, which shows that few are left, or until more rounds seem of no use. */
static status_t catch_up_before_switch(runner_t *runner)
{
    for (int rounds = 0;; rounds++) {
        const int64_t quick_until = clock_now() + (int64_t)MAX_QUICK_ROUND_MILLISECONDS * 1000;
        TRY(migration_align_schema(runner->migration, &runner->job));
        TRY(runner_verify_if_ttl_has_changed(runner));
        TRY(change_applier_catch_up(&runner->applier));
        bool has_slow_writer;
        TRY(gate_has_writers(runner->migration->call, MAX_WRITER_WAIT_MILLISECONDS,
                             &has_slow_writer));
        const char *step = has_slow_writer ? "waiting for a writer" : "catching up";
        TRY(job_progress(&runner->job, step, rounds, -1));
        if (has_slow_writer || !clock_passed(runner->notice_ends_at)) {
            clock_sleep_milliseconds(NOTICE_POLL_MILLISECONDS);
        } else if (rounds >= MAX_CATCH_UP_ROUNDS || !clock_passed(quick_until)) {
            return STATUS_OK;
        }
    }
}

/* A transaction that has only read a collection would hold up its rename, when there is no way
 * back. On a cluster each wait is slow, so there only the log's writers are waited for. */
static status_t await_transactions(migration_t *migration)
{
    call_t *call = migration->call;
    const deployment_t deployment = catalog_deployment(call);
    strings_t names = {0};
    TRY(await_making_transactions(call, NULL, MAX_WRITER_WAIT_MILLISECONDS));
    TRY(deployment == DEPLOYMENT_STANDALONE ? STATUS_OK : inventory_collection_names(call, &names));
    VEC_EACH (t, migration->from.tables) {
        const bool is_awaited = t == 0 || (deployment == DEPLOYMENT_REPLICA_SET &&
                                           migration_renames_table(migration, t));
        const strings_t existing =
            inventory_select(call, &migration->from.tables.items[t], &names).names;
        for (size_t i = 0; is_awaited && i < existing.count; i++) {
            TRY(state_heartbeat_if_due(migration));
            TRY(await_exclusive_lock(call, existing.items[i], MAX_WRITER_WAIT_MILLISECONDS));
        }
    }
    return STATUS_OK;
}

/* Sets `is_drained` if no write that was planned under the old layout can still reach the log. */
static status_t drain_writers(migration_t *migration, bool *is_drained)
{
    call_t *call = migration->call;
    const int64_t deadline = clock_now() + MAX_WRITER_WAIT_MILLISECONDS * INT64_C(1000);
    bool any;
    TRY(gate_has_writers(call, 0, &any));
    while (any && !clock_passed(deadline)) {
        clock_sleep_milliseconds(WRITER_POLL_MILLISECONDS);
        TRY(gate_has_writers(call, 0, &any));
    }
    const status_t awaited = any ? STATUS_OK : await_transactions(migration);
    *is_drained = !any && !awaited;
    return status_tolerate(awaited, SERVER_MAX_TIME_MS_EXPIRED);
}

static status_t clear_the_way(migration_t *migration)
{
    TRY(fence_block_rename(migration, false));
    TRY(migration_check_renamed_names(migration));
    ddl_clear_the_way(migration->call);
    return STATUS_OK;
}

/* A program may change an index just before the lock, or be slow with a write. The lock is then
 * taken back for another round. */
static status_t lock_when_ready(runner_t *runner, int64_t *locked_at)
{
    migration_t *migration = runner->migration;
    retry_t retry = {0};
    for (;;) {
        TRY(clear_the_way(migration));
        TRY(catch_up_before_switch(runner));
        *locked_at = clock_now();
        TRY(state_lock_for_switch(migration));
        bool is_drained;
        TRY(drain_writers(migration, &is_drained));
        TRY(migration_record_present_schema(migration));
        if (is_drained && migration_schema_is_aligned(migration)) {
            return STATUS_OK;
        }
        TRY(take_back(migration, false));
        if (is_drained) {
            TRY(record_retry_after_change(migration->call, &retry));
        } else {
            TRY(job_progress(&runner->job, "waiting for a writer", 0, -1));
            clock_sleep_milliseconds(REST_MILLISECONDS);
        }
    }
}

/* ---- The switch ---- */

/* Without a change stream only an audit can make the new tables equal to the log. That takes long,
 * so reads are let in again meanwhile. */
static status_t apply_last_changes(runner_t *runner)
{
    migration_t *migration = runner->migration;
    TRY(fence_comes_first(migration) ? fences_raise(migration, 1) : STATUS_OK);
    if (!runner->applier.stream && migration->built.count > 0) {
        TRY(state_hold_writes(migration));
        TRY(runner_verify(runner));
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

static status_t run_switch(runner_t *runner, int64_t *locked_at)
{
    TRY(lock_when_ready(runner, locked_at));
    TRY(apply_last_changes(runner));
    TRY(state_begin_settling(runner->migration));
    return settle(runner->migration);
}

status_t switch_layout(runner_t *runner)
{
    migration_t *migration = runner->migration;
    call_t *call = migration->call;
    const size_t earlier_layouts = catalog_record(call)->earlier.count;
    int64_t locked_at = 0;
    const status_t failure = run_switch(runner, &locked_at);
    /* Only the record can tell what became of a command that has failed. */
    retry_t retry = {0};
    for (status_t status = failure; status && retry_allowed(call, &retry, RETRY_NETWORK);) {
        status = catalog_refresh(call);
        status = status ? status
                        : switch_resolve(migration, status_is(failure, FAILURE_OUTCOME_UNKNOWN));
    }
    if (catalog_record(call)->earlier.count == earlier_layouts) {
        return failure;
    }
    const int64_t locked_for = clock_now() - locked_at;
    BSON_APPEND_DOUBLE(migration->job->report, "switch_seconds",
                       (double)locked_for / MICROSECONDS_PER_SECOND);
    doc_append_count(migration->job->report, "mended", runner->repaired);
    return STATUS_OK;
}
