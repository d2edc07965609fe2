/* The guarantee: once all writers have returned, each query table equals the log.
 *
 * Whoever changes a log document then reads it, writes its rows as read, and reads it again, until
 * two reads agree. Take the last write to any row. Its writer read the log afterwards, and saw it
 * agree with the row. Any later change of the log would have been followed by a later write to the
 * row, and there was none. So the row equals the log.
 *
 * A writer may die before it returns. But no writer touches a row before one of its intents names
 * that row's collection, so recovery can take the dead writer's place in the argument.
 *
 * A transaction needs only one pass, because another writer of the same row must wait for it or
 * abort it. On a cluster that holds only for a document that the transaction has changed, since
 * each shard may take its snapshot at another moment. So there it writes no other document's row.
 *
 * A large insert is spared the second read; new_rows.c tells how. In return, a writer that
 * finds a row absent where one should be raises the record's `misses` before it returns. */
#include "write/query_rows.h"

#include "catalog/record_update.h"
#include "catalog/restart.h"
#include "read/collect.h"
#include "write/row_writer.h"
#include "write/sender.h"

enum { SYNC_BATCH_SIZE = 10000 };

/* One batch of documents whose rows are being synced. */
typedef struct {
    row_sources_t pending; /* Their rows are not yet known to equal the log. */
    intents_t *intents;
    row_findings_t findings;
    bool has_reported_miss;
    bool has_switched;   /* The layout has changed since the last pass that ran to its end. */
    dirty_docs_t behind; /* Their rows could not be written. */
    status_t cause;      /* Why the first of those could not. */
} sync_t;

/* ---- One pass ---- */

static bool same_image(const bson_t *left, const bson_t *right)
{
    return left && right ? bson_equal(left, right) : left == right;
}

static void drop_synced(row_sources_t *pending)
{
    size_t kept = 0;
    VEC_EACH (i, *pending) {
        row_source_t *source = &pending->items[i];
        source->has_failed = false;
        if (!source->dirty.rows_match_before || !same_image(source->dirty.before, source->image)) {
            pending->items[kept++] = *source;
        }
    }
    pending->count = kept;
}

/* After a write that may be partly done, a row may be in its old partition, its new one, or both.
 * So the document is listed once for each of the two. */
static void expect_rows_in_both_places(call_t *call, row_sources_t *pending, size_t position)
{
    pending->items[position].dirty.rows_match_before = false;
    pending->items[position].dirty.is_new = false;
    row_source_t second = pending->items[position];
    if (row_writer_reaches_new_partition(catalog_layout(call), &second)) {
        second.dirty.before = second.image;
        VEC_PUSH(&call->arena, *pending, second);
    }
}

/* Notes where each document's rows are after they were written. */
static void note_written(call_t *call, row_sources_t *pending, bool must_repeat_all)
{
    const size_t count = pending->count;
    for (size_t i = 0; i < count; i++) {
        row_source_t *source = &pending->items[i];
        if (must_repeat_all || source->has_failed) {
            expect_rows_in_both_places(call, pending, i);
        } else {
            source->dirty.before = source->image;
            source->dirty.rows_match_before = true;
            source->dirty.is_new = false;
        }
    }
}

static status_t add_intent_for_new_partitions(call_t *call, sync_t *sync)
{
    dirty_docs_t arriving = {0};
    VEC_EACH (i, sync->pending) {
        const row_source_t *source = &sync->pending.items[i];
        if (row_writer_reaches_new_partition(catalog_layout(call), source)) {
            dirty_doc_t dirty = source->dirty;
            dirty.before = source->image;
            VEC_PUSH(&call->arena, arriving, dirty);
        }
    }
    return intents_add(call, sync->intents, &arriving);
}

status_t query_rows_report_miss(call_t *call)
{
    if (!record_exists(catalog_record(call))) {
        return STATUS_OK;
    }
    return record_count_miss(call);
}

/* After a switch, `before` may lack the fields that place a row in the new tables. So this searches
 * every table for the rows, and lists each one that it finds. */
static status_t find_rows_anywhere(call_t *call, row_sources_t *pending)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = catalog_layout(call);
    list_t ids = list_new(arena);
    VEC_EACH (i, *pending) {
        list_add_value(&ids, &pending->items[i].dirty.id);
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        collection_set_t collections;
        TRY(route_table(call, &layout->tables.items[t], filter_by_ids(arena, &ids), &collections));
        docs_t rows = {0};
        TRY(collect_docs(call, &collections, NULL, REQUEST_PLAIN, &rows));
        VEC_EACH (i, rows) {
            const row_source_t source = {.dirty = {.id = doc_value(rows.items[i], "_id"),
                                                   .log_collection = "",
                                                   .before = rows.items[i]}};
            VEC_PUSH(arena, *pending, source);
        }
    }
    return STATUS_OK;
}

/* Reads the log, and drops the documents whose rows agree with it. */
static status_t prepare_pass(call_t *call, sync_t *sync)
{
    if (sync->has_switched) {
        TRY(find_rows_anywhere(call, &sync->pending));
    }
    TRY(row_sources_read(call, &sync->pending));
    drop_synced(&sync->pending);
    if (call_in_transaction(call)) {
        return STATUS_OK;
    }
    return add_intent_for_new_partitions(call, sync);
}

static status_t fail_all(row_sources_t *pending, status_t failure)
{
    VEC_EACH (i, *pending) {
        pending->items[i].has_failed = true;
    }
    return failure;
}

/* After a failure, `has_failed` tells which documents it concerns. */
static status_t run_pass(call_t *call, sync_t *sync)
{
    const status_t prepared = prepare_pass(call, sync);
    if (prepared) {
        return fail_all(&sync->pending, prepared);
    }
    const status_t status = row_writer_write(call, &sync->pending, &sync->findings);
    /* An insert that checks `misses` before this report has written its rows by then. One more pass
     * therefore finds those rows, and an insert that checks later syncs them itself. */
    const bool reports_miss = sync->findings.missed_row && !sync->has_reported_miss &&
                              (!status || send_may_go_on(call, status));
    note_written(call, &sync->pending, reports_miss);
    if (reports_miss) {
        const status_t reported = query_rows_report_miss(call);
        if (reported) {
            return fail_all(&sync->pending, reported);
        }
        sync->has_reported_miss = true;
    }
    return status;
}

/* ---- Passes until the reads agree ---- */

/* Stops working on the documents that have failed, or on all of them. */
static void give_up(call_t *call, sync_t *sync, status_t cause, bool on_all)
{
    size_t kept = 0;
    VEC_EACH (i, sync->pending) {
        const row_source_t *source = &sync->pending.items[i];
        if (on_all || source->has_failed) {
            VEC_PUSH(&call->arena, sync->behind, source->dirty);
        } else {
            sync->pending.items[kept++] = *source;
        }
    }
    sync->pending.count = kept;
    if (!sync->cause || status_is(cause, FAILURE_UNREACHABLE)) {
        sync->cause = cause;
    }
}

static void handle_failed_pass(call_t *call, sync_t *sync, retry_t *retry, status_t failure,
                               const catalog_t *planned)
{
    const status_t status = restart_after(call, retry, failure, planned);
    if (!status) {
        sync->has_switched = true;
        note_written(call, &sync->pending, true);
        return;
    }
    if (status_has_code(status, SERVER_COLLECTION_UUID_MISMATCH)) {
        catalog_invalidate(call->target.state);
    }
    if (status_is(status, FAILURE_UNREACHABLE) ||
        !retry_allowed(call, retry, RETRY_IDEMPOTENT_STEP)) {
        give_up(call, sync, status, !send_may_go_on(call, status));
    }
}

static void run_passes(call_t *call, sync_t *sync)
{
    retry_t retry = {0};
    /* The log has the write, so the time that it took must not count against the rows. */
    retry_note_progress(call);
    for (bool is_first = true; sync->pending.count > 0; is_first = false) {
        if (!is_first && !retry_allowed(call, &retry, RETRY_CONCURRENT_CHANGE)) {
            give_up(call, sync,
                    status_refusal(call, APPSHARD_ERROR_BEHIND, "the document kept changing"),
                    true);
            return;
        }
        const catalog_t *planned = call->catalog;
        const status_t status = run_pass(call, sync);
        if (status) {
            handle_failed_pass(call, sync, &retry, status, planned);
        } else {
            sync->has_switched = false;
        }
    }
}

/* Appends the documents that are left behind to `behind`, and returns why the first of them is. */
static status_t sync_batch(call_t *call, const dirty_docs_t *batch, intents_t *intents,
                           dirty_docs_t *behind, bson_error_t *unplaceable)
{
    const arena_t mark = call->arena;
    sync_t sync = {.pending = row_sources_of(&call->arena, batch), .intents = intents};
    if (call_in_transaction(call)) {
        TRY(run_pass(call, &sync));
    } else {
        run_passes(call, &sync);
    }
    if (sync.findings.unplaceable.domain != 0) {
        *unplaceable = sync.findings.unplaceable;
    }
    VEC_EACH (i, sync.behind) {
        VEC_PUSH(&call->arena, *behind, sync.behind.items[i]);
    }
    if (!sync.cause) {
        arena_rewind(&call->arena, &mark);
    }
    return sync.cause;
}

status_t query_rows_sync(call_t *call, const dirty_docs_t *dirty, intents_t *intents)
{
    intents_t none = {0};
    if (!intents) {
        intents = &none;
    }
    const size_t count = layout_has_query_tables(catalog_layout(call)) ? dirty->count : 0;
    dirty_docs_t behind = {0};
    status_t cause = STATUS_OK;
    bson_error_t unplaceable = {0};
    size_t next = 0;
    while (next < count && (!cause || send_may_go_on(call, cause))) {
        const dirty_docs_t batch = {.items = dirty->items + next,
                                    .count = BSON_MIN(count - next, (size_t)SYNC_BATCH_SIZE)};
        const status_t status = sync_batch(call, &batch, intents, &behind, &unplaceable);
        if (status) {
            cause = status;
        }
        next += batch.count;
    }
    if (call_in_transaction(call)) {
        return cause;
    }
    if (cause) {
        for (; next < count; next++) {
            VEC_PUSH(&call->arena, behind, dirty->items[next]);
        }
        return intents_abandon(call, intents, &behind, cause);
    }
    intents_finish(call, intents);
    if (unplaceable.domain != 0) {
        return status_refusal(
            call, APPSHARD_ERROR_BEHIND,
            "stored; query table behind for a document that has no place in it: %s",
            unplaceable.message + strlen(ERROR_PREFIX));
    }
    return STATUS_OK;
}

status_t query_rows_before_update(call_t *call, const dirty_docs_t *dirty)
{
    if (catalog_deployment(call) != DEPLOYMENT_CLUSTER || !call_in_transaction(call)) {
        return STATUS_OK;
    }
    const row_sources_t sources = row_sources_of(&call->arena, dirty);
    TRY(row_sources_read_in_place(call, &sources));
    VEC_EACH (i, sources) {
        dirty->items[i].before = sources.items[i].image;
        dirty->items[i].rows_match_before = true;
    }
    return STATUS_OK;
}

status_t query_rows_remove(call_t *call, const dirty_docs_t *dirty)
{
    const arena_t mark = call->arena;
    /* A source without an image stands for a document that is gone. */
    const row_sources_t gone = row_sources_of(&call->arena, dirty);
    row_findings_t findings = {0};
    const status_t status = row_writer_write(call, &gone, &findings);
    arena_rewind(&call->arena, &mark);
    return status;
}
