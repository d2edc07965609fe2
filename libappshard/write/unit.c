#include "write/unit.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/pause_point.h"
#include "catalog/cache.h"
#include "catalog/cluster_placement.h"
#include "catalog/gate.h"
#include "catalog/provision.h"
#include "catalog/restart.h"
#include "layout/codec.h"
#include "read/collect.h"
#include "server/time_limit.h"
#include "server/transaction.h"
#include "write/move.h"

/* ---- The steps that every unit has ---- */

/* A unit that has just learned of a reshard or a unique index must not act on its older plan. */
static status_t check_plan(call_t *call, const write_loop_t *loop)
{
    return loop_plan_holds(call, loop) ? STATUS_OK : status_overtaken(call);
}

static status_t write_log(call_t *call, unit_t *unit)
{
    pause_at(PAUSE_BEFORE_LOG);
    const status_t status = unit->write ? unit->write(call, unit) : STATUS_OK;
    unit->is_in_doubt |= status_is(status, FAILURE_OUTCOME_UNKNOWN);
    return status;
}

static status_t move(call_t *call, unit_t *unit)
{
    return unit->may_move ? move_misplaced(call, &unit->rows.dirty) : STATUS_OK;
}

static status_t store_intents(call_t *call, unit_t *unit)
{
    unit->rows.version_before = rows_version(call);
    return intents_add(call, &unit->rows.intents, &unit->rows.dirty);
}

/* ---- Log first ---- */

static bool all_are_new(const dirty_docs_t *dirty)
{
    bool are_new = dirty->count > 0;
    VEC_EACH (i, *dirty) {
        are_new = are_new && dirty->items[i].state == COPIES_INSERTED && dirty->items[i].is_read;
    }
    return are_new;
}

/* Even a write that failed may have changed some documents, so this follows a failure too. */
static status_t sync_rows_after_log(call_t *call, unit_t *unit, status_t log_status)
{
    due_rows_t *rows = &unit->rows;
    if (rows->dirty.count == 0 || !layout_has_query_tables(catalog_layout(call))) {
        intents_finish(call, &rows->intents);
        return STATUS_OK;
    }
    /* A log that did not meet the write concern may be rolled back, and must be read again. */
    if (unit->is_in_doubt || call_root(call)->concern_error.error) {
        rows->ids_are_ours = false;
        intents_leave_for_recovery(&rows->intents);
    }
    if (status_is(log_status, FAILURE_UNREACHABLE)) {
        return intents_abandon(call, &rows->intents, &rows->dirty, log_status);
    }
    pause_at(PAUSE_BEFORE_ROWS);
    if (unit->writer && unit->writer->on_rows_due && all_are_new(&rows->dirty)) {
        unit->writer->on_rows_due(unit->writer->context, rows);
        return STATUS_OK;
    }
    TRY(rows_sync(call, rows));
    if (rows->unplaceable.domain != 0) {
        return status_refusal(
            call, APPSHARD_ERROR_BEHIND,
            "stored; query table behind for a document that has no place in it: %s",
            rows->unplaceable.message + strlen(ERROR_PREFIX));
    }
    return STATUS_OK;
}

static void forget_what_rows_hold(due_rows_t *rows)
{
    VEC_EACH (i, rows->dirty) {
        rows->dirty.items[i].state = COPIES_UNKNOWN;
        rows->dirty.items[i].is_read = false;
    }
}

/* The write was held up for so long that a switch has taken its writer for dead. `late` is what the
 * gate has said. */
static status_t judge_late_write(call_t *call, unit_t *unit, const table_t *log, status_t written,
                                 status_t late)
{
    forget_what_rows_hold(&unit->rows);
    unit->rows.has_switched = true;
    if (!unit->has_applied) {
        return written ? written : late;
    }
    const table_t *present = catalog_log(call);
    if (!status_is(late, FAILURE_LAYOUT_CHANGED) || present->generation != log->generation ||
        !tables_alike(&call->arena, present, log)) {
        unit->may_be_lost = true;
        const status_t doubt = status_refusal(
            call, APPSHARD_ERROR_LAYOUT,
            "the write was held up for so long that a reshard of %s may have passed it by, so it "
            "may not have been applied; read the documents, and write again if need be",
            call_logical_namespace(call));
        return status_with_kind(call, doubt, FAILURE_OUTCOME_UNKNOWN);
    }
    if (unit->rows.dirty.count > 0 || !layout_has_query_tables(catalog_layout(call))) {
        return written;
    }
    return status_refusal(call, APPSHARD_ERROR_BEHIND,
                          "the write was applied, but took so long that %s got a new query table "
                          "meanwhile, which may lack it; run \"appshard repair\"",
                          call_logical_namespace(call));
}

static status_t finish_without_transaction(call_t *call, unit_t *unit, gate_pass_t *pass,
                                           status_t status)
{
    const int64_t written_at = clock_now();
    const catalog_t *planned = call->catalog;
    const status_t moved = status_is(status, FAILURE_UNREACHABLE) ? STATUS_OK : move(call, unit);
    const status_t late = gate_leave(call, pass, status, written_at);
    if (late) {
        status = judge_late_write(call, unit, layout_log(&planned->layout), status, late);
    }
    /* A reshard copies each document to its right collection, so a switch ends the move. */
    if (moved && !status) {
        status = restart_after(call, &(retry_t){0}, moved, planned);
    }
    const status_t synced = sync_rows_after_log(call, unit, status);
    return status ? status : synced;
}

static status_t run_without_transaction(call_t *call, const write_loop_t *loop, unit_t *unit)
{
    unit->is_undone = true;
    TRY(unit->find(call, unit));
    if (unit->has_only_read) {
        return STATUS_OK;
    }
    gate_pass_t pass;
    TRY(gate_enter(call, &pass));
    status_t status = check_plan(call, loop);
    if (!status) {
        status = store_intents(call, unit);
    }
    if (status) {
        (void)claims_release(call, &pass.registration);
        return status;
    }
    unit->is_undone = false;
    status = write_log(call, unit);
    time_limit_suspend(call);
    status = finish_without_transaction(call, unit, &pass, status);
    time_limit_resume(call);
    return status;
}

/* ---- In a transaction, whose locks hold a switch up unless it has begun before the check ---- */

static status_t move_and_sync_rows(call_t *call, unit_t *unit)
{
    TRY(move(call, unit));
    pause_at(PAUSE_BEFORE_ROWS);
    return rows_sync(call, &unit->rows);
}

static status_t run_in_callers_transaction(call_t *call, const write_loop_t *loop, unit_t *unit)
{
    TRY(unit->find(call, unit));
    TRY(check_plan(call, loop));
    if (unit->has_only_read) {
        return STATUS_OK;
    }
    status_t status = write_log(call, unit);
    /* The server aborts the transaction itself when it rejects a write. */
    if (status && (status->is_write_error || unit->rows.dirty.count == 0)) {
        return status;
    }
    if (!status) {
        status = move_and_sync_rows(call, unit);
    }
    if (!status) {
        status = catalog_confirm(call, NULL, true);
    }
    transaction_abort_callers(call, status);
    return status;
}

/* mongos takes its snapshot at the latest time that it has heard of, which may be before a write
 * that another mongos has acknowledged. A reply from each shard that has a part of the log moves
 * its clock past all such writes. The read looks for an id that no document has. */
static status_t advance_mongos_clock(call_t *call)
{
    collection_set_t collections;
    TRY(route_table(call, catalog_log(call), arena_doc(&call->arena), &collections));
    collections.partitions = (partitions_t){0};
    if (!cluster_placement_is_on(call)) {
        collections.names.count = BSON_MIN(collections.names.count, (size_t)1);
    }
    bson_oid_t unused;
    bson_oid_init(&unused, NULL);
    collections.filter = DOC(&call->arena, "_id", BCON_OID(&unused));
    docs_t none = {0};
    return collect_docs(call, &collections, NULL, REQUEST_PLAIN, &none);
}

static status_t fill_transaction(call_t *call, const write_loop_t *loop, unit_t *unit)
{
    TRY(unit->find(call, unit));
    TRY(check_plan(call, loop));
    if (unit->has_only_read) {
        return catalog_confirm(call, NULL, true);
    }
    if (unit->rows_follow_commit) {
        TRY(store_intents(call, unit));
    }
    TRY(write_log(call, unit));
    if (!unit->rows_follow_commit) {
        TRY(move_and_sync_rows(call, unit));
    }
    TRY(catalog_confirm(call, NULL, true));
    /* A new row constraint would forbid the rows to follow. Its maker waits out the lease. */
    return unit->rows_follow_commit ? check_plan(call, loop) : STATUS_OK;
}

static status_t run_in_session(call_t *call, const write_loop_t *loop, unit_t *unit,
                               const session_t *session)
{
    const bool in_snapshot = unit->searches && catalog_deployment(call) == DEPLOYMENT_CLUSTER;
    unit->is_undone = true;
    TRY(in_snapshot ? advance_mongos_clock(call) : STATUS_OK);
    TRY(transaction_begin(call, session, in_snapshot));
    const arena_t mark = call->arena;
    status_t status = fill_transaction(call, loop, unit);
    if (status || unit->has_only_read) {
        /* A cursor must not outlive the transaction that it was opened in. */
        arena_rewind(&call->arena, &mark);
        transaction_abort(call, status);
        return status;
    }
    pause_at(PAUSE_BEFORE_COMMIT);
    status = transaction_commit(call);
    unit->has_committed = !status;
    /* The commit writes the oplog, which may be what no longer fits in the cache. */
    unit->is_undone = status_may_retry_transaction(status) ||
                      status_has_code(status, SERVER_TRANSACTION_TOO_LARGE_FOR_CACHE) ||
                      status_has_code(status, SERVER_TEMPORARILY_UNAVAILABLE);
    unit->is_in_doubt = status && !unit->is_undone;
    /* After a broken connection the driver commits again by itself, and only that answer shows. A
     * commit that may have applied must not pass for a rejection, which a switch would restart. */
    if (status_has_code(status, SERVER_NO_SUCH_TRANSACTION) ||
        (status_may_retry_commit(status) && status_is_rejection(status))) {
        return status_with_kind(call, status, FAILURE_OUTCOME_UNKNOWN);
    }
    return status;
}

/* The server reports pressure on its cache as a write conflict too. A smaller unit also meets fewer
 * other writers, and ends well within a transaction's lifetime. */
static bool may_be_too_large(status_t failure)
{
    static const int64_t CODES[] = {SERVER_WRITE_CONFLICT,
                                    SERVER_NO_SUCH_TRANSACTION,
                                    SERVER_TRANSACTION_EXCEEDED_LIFETIME_LIMIT,
                                    SERVER_TEMPORARILY_UNAVAILABLE,
                                    SERVER_TRANSACTION_TOO_LARGE_FOR_CACHE,
                                    SERVER_BSON_OBJECT_TOO_LARGE};
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        if (status_has_code(failure, CODES[i])) {
            return true;
        }
    }
    return false;
}

status_t unit_shrink(call_t *call, const unit_t *unit, status_t failure)
{
    if (!unit->is_undone || !unit->limit || unit->size < 2) {
        return failure;
    }
    *unit->limit = unit->size / 2;
    return status_may_retry_transaction(failure) ? failure : status_overtaken(call);
}

static status_t prepare_next_transaction(call_t *call, const unit_t *unit, status_t failure)
{
    if (status_is(failure, FAILURE_COLLECTION_ABSENT)) {
        TRY(provision_absent(call, failure));
        return status_overtaken(call);
    }
    /* The first two pass with time, and the third is how another process ends a stalled session. */
    if (status_has_code(failure, SERVER_TEMPORARILY_UNAVAILABLE) ||
        status_has_code(failure, SERVER_TRANSACTION_EXCEEDED_LIFETIME_LIMIT) ||
        status_has_code(failure, SERVER_INTERRUPTED)) {
        failure = status_with_transient_label(call, failure);
    }
    return may_be_too_large(failure) ? unit_shrink(call, unit, failure) : failure;
}

static status_t run_in_own_transaction(call_t *call, const write_loop_t *loop, unit_t *unit)
{
    session_t session;
    TRY(session_start(call,
                      unit->is_hidden ? SESSION_FOR_HIDDEN_TRANSACTION : SESSION_FOR_TRANSACTION,
                      &session));
    const status_t status = run_in_session(call, loop, unit, &session);
    session_end(&session);
    if (unit->is_undone) {
        intents_finish(call, &unit->rows.intents);
        return status ? prepare_next_transaction(call, unit, status) : STATUS_OK;
    }
    if (!unit->rows_follow_commit) {
        return status;
    }
    if (status) {
        forget_what_rows_hold(&unit->rows);
    }
    time_limit_suspend(call);
    const status_t synced = sync_rows_after_log(call, unit, status);
    time_limit_resume(call);
    return status ? status : synced;
}

/* ---- The ways in ---- */

status_t unit_run(call_t *call, const write_loop_t *loop, unit_t *unit)
{
    status_t status;
    if (call->in_callers_transaction) {
        status = run_in_callers_transaction(call, loop, unit);
    } else if (unit->wants_transaction && call->catalog->server.has_transactions) {
        status = run_in_own_transaction(call, loop, unit);
    } else {
        status = run_without_transaction(call, loop, unit);
    }
    if (!status_is(status, FAILURE_UNREACHABLE)) {
        (void)claims_release(call, &unit->claims);
    }
    TRY(status);
    unit->is_undone = false;
    if (unit->limit && !unit->has_only_read) {
        *unit->limit = BSON_MIN(*unit->limit + *unit->limit / 4 + 1, (size_t)MAX_UNIT_DOCUMENTS);
    }
    return STATUS_OK;
}

status_t unit_run_for_job(call_t *call, const unit_t *unit)
{
    const catalog_t *planned = call->catalog;
    write_loop_t loop = {0};
    for (;;) {
        (void)loop_needs_plan(call, &loop);
        loop_begin_step(call, &loop);
        unit_t copy = *unit;
        const status_t status = unit_run(call, &loop, &copy);
        TRY(loop_end_step(call, &loop, status));
        if (!status || !catalog_same_places(planned, call->catalog)) {
            return status;
        }
    }
}

static status_t list_document(call_t *call, unit_t *unit)
{
    VEC_PUSH(&call->arena, unit->rows.dirty, *(const dirty_doc_t *)unit->context);
    return STATUS_OK;
}

status_t unit_move_for_job(call_t *call, const dirty_doc_t *doc, bool is_new)
{
    dirty_doc_t listed = *doc;
    return unit_run_for_job(call, &(unit_t){.find = list_document,
                                            .context = &listed,
                                            .wants_transaction = true,
                                            .is_hidden = !is_new,
                                            .may_move = true});
}
