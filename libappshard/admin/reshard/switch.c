#include "admin/reshard/switch.h"

#include "admin/reshard/fence.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/schema.h"
#include "admin/reshard/state.h"
#include "admin/reshard/undo.h"
#include "base/clock.h"
#include "catalog/gate.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "catalog/record_update.h"
#include "catalog/view.h"
#include "ddl/physical.h"

enum {
    MAX_QUICK_ROUND_MILLISECONDS = 400,
    MAX_CATCH_UP_ROUNDS = 20,
    LEASE_POLL_MILLISECONDS = 100,
    /* Other calls wait while a gated switch waits for a writer, so it soon gives up and retries. */
    MAX_WRITER_WAIT_MILLISECONDS = 700,
    WRITER_POLL_MILLISECONDS = 10,
};

static status_t has_writers(const migration_t *migration, int32_t milliseconds, bool *any)
{
    *any = false;
    if (!migration->is_gated) {
        return STATUS_OK;
    }
    return gate_has_writers(migration->call, milliseconds, any);
}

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
        TRY(has_writers(runner->migration, MAX_WRITER_WAIT_MILLISECONDS, &has_slow_writer));
        const char *step = has_slow_writer ? "waiting for a writer" : "catching up";
        TRY(job_progress(&runner->job, step, rounds, -1));
        if (has_slow_writer || !clock_passed(runner->leases_end_at)) {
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
    ddl_clear_the_way(runner->migration->call);
    return migration_check_renamed_names(runner->migration);
}

/* The fences would fail the view's readers, so they are turned to the new log first. The new log is
 * current only where a change stream keeps it so. Elsewhere the view follows the renamed old log.
 */
static status_t raise_fences_behind_view(runner_t *runner)
{
    migration_t *migration = runner->migration;
    const table_t *new_log = layout_log(&migration->to);
    if (!layout_has_view(&migration->from)) {
        return fences_raise(migration);
    }
    if (runner->applier.stream && new_log->state == TABLE_BUILDING) {
        TRY(change_applier_catch_up(&runner->applier));
        TRY(view_show(migration->call, new_log));
        return fences_raise(migration);
    }
    TRY(fences_raise(migration));
    return view_show(migration->call, migration->log);
}

/* Brings the log to rest, and makes the new tables equal to it. Without a change stream only an
 * audit can do that, which takes long, so reads are let in again meanwhile. */
static status_t finish_behind_fences(runner_t *runner)
{
    migration_t *migration = runner->migration;
    TRY(raise_fences_behind_view(runner));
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

/* Puts what the new layout wants under the logical name, where a view must not go stale. */
static status_t settle_logical_name(migration_t *migration)
{
    if (migration->goes_home) {
        /* A run that holds only writes has readers on the renamed log. */
        if (catalog_record(migration->call)->reshard.phase == RESHARD_HOLDING) {
            TRY(state_lock_for_switch(migration));
        }
        return fence_move_log_home(migration);
    }
    if (!layout_has_view(&migration->from)) {
        return STATUS_OK;
    }
    if (!layout_has_view(&migration->to)) {
        return view_remove(migration->call);
    }
    return view_show(migration->call, layout_log(&migration->to));
}

/* Sets `is_drained` if no write that was planned under the old layout can still reach the log. */
static status_t drain_gate(migration_t *migration, bool *is_drained)
{
    call_t *call = migration->call;
    const int64_t deadline = clock_now() + MAX_WRITER_WAIT_MILLISECONDS * INT64_C(1000);
    bool any;
    TRY(has_writers(migration, 0, &any));
    while (any && !clock_passed(deadline)) {
        clock_sleep_milliseconds(WRITER_POLL_MILLISECONDS);
        TRY(has_writers(migration, 0, &any));
    }
    *is_drained = !any;
    if (any || !migration->is_gated) {
        return STATUS_OK;
    }
    collection_set_t log;
    TRY(inventory_of_table(call, migration->log, &log));
    VEC_EACH (i, log.names) {
        TRY(state_heartbeat_if_due(migration));
        TRY(await_exclusive_lock(call, log.names.items[i]));
    }
    return STATUS_OK;
}

/* A program may change an index just before the lock, or be slow with a write. The lock is then
 * taken back for another round. */
static status_t lock_when_ready(runner_t *runner, int64_t *locked_at)
{
    migration_t *migration = runner->migration;
    retry_t retry = {0};
    for (;;) {
        TRY(prepare_switch(runner));
        *locked_at = clock_now();
        TRY(state_lock_for_switch(migration));
        ddl_clear_the_way(migration->call);
        TRY(await_making_transactions(migration->call, provision_lock_name(migration->call)));
        bool is_drained;
        TRY(drain_gate(migration, &is_drained));
        TRY(migration_record_present_schema(migration));
        if (is_drained && migration_schema_is_aligned(migration)) {
            return STATUS_OK;
        }
        if (is_drained) {
            TRY(record_retry_after_change(migration->call, &retry));
        }
    }
}

status_t switch_layout(runner_t *runner)
{
    migration_t *migration = runner->migration;
    int64_t locked_at = 0;
    status_t status = lock_when_ready(runner, &locked_at);
    if (!status) {
        status = finish_behind_fences(runner);
    }
    if (!status) {
        status = settle_logical_name(migration);
    }
    if (status) {
        status_ignore(undo_switch(migration));
        return status;
    }
    TRY(state_commit_switch(migration));
    const int64_t locked_for = clock_now() - locked_at;
    BSON_APPEND_DOUBLE(migration->job->report, "switch_seconds",
                       (double)locked_for / MICROSECONDS_PER_SECOND);
    doc_append_count(migration->job->report, "mended", runner->repaired);
    return STATUS_OK;
}
