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
 * A large insert with ids of the library's own is spared the second read. The first writer to
 * change such a document finds no row for it, and raises the record's `misses` before it returns.
 * So if `misses` is the same before the log is written and after the rows are, nobody came between.
 */
#include "write/rows.h"

#include "catalog/record_update.h"
#include "catalog/restart.h"
#include "read/by_id.h"
#include "read/scan.h"

#include <xxhash.h>

enum {
    /* For so few documents, reading them again costs no more than reading the record. */
    MAX_REREAD_DOCUMENTS = 8,
    SCAN_BATCH_SIZE = 10000
};

typedef struct {
    due_rows_t *rows;
    dirty_docs_t pending; /* Their rows are not yet known to equal the log. */
    bool has_reported_miss;
    bool has_switched;   /* The layout has changed since the last pass that ran to its end. */
    dirty_docs_t behind; /* Their rows could not be written. */
    status_t cause;      /* Why the first of those could not. */
} sync_t;

static tables_t query_tables(call_t *call)
{
    return layout_tables_from(&call->arena, catalog_layout(call), 1);
}

status_t rows_read(call_t *call, const dirty_docs_t *dirty)
{
    const tables_t tables = query_tables(call);
    return copies_read(call, catalog_log(call), &tables, dirty);
}

int64_t rows_version(const call_t *call)
{
    const record_t *record = catalog_record(call);
    return (int64_t)XXH3_64bits_withSeed(record->epoch.bytes, sizeof record->epoch.bytes,
                                         (uint64_t)record->misses);
}

status_t rows_report_miss(call_t *call)
{
    return record_exists(catalog_record(call)) ? record_count_miss(call) : STATUS_OK;
}

/* ---- One pass ---- */

static void drop_synced(dirty_docs_t *pending)
{
    size_t kept = 0;
    VEC_EACH (i, *pending) {
        const dirty_doc_t *doc = &pending->items[i];
        const bool agrees = doc->before && doc->image ? bson_equal(doc->before, doc->image)
                                                      : doc->before == doc->image;
        if (doc->state != COPIES_EQUAL_BEFORE || !agrees) {
            pending->items[kept++] = *doc;
        }
    }
    pending->count = kept;
}

/* Whether a row of the image belongs in a partition that no intent of the document names. */
static bool reaches_new_partition(const call_t *call, const dirty_doc_t *doc)
{
    const layout_t *layout = catalog_layout(call);
    for (size_t t = 1; doc->image && doc->image != doc->before && t < layout->tables.count; t++) {
        const table_t *table = &layout->tables.items[t];
        partition_t from;
        partition_t to;
        if (place_stored(table, doc->image, &to, NULL) &&
            (!copy_old_partition(call, table, doc, &from) || partition_compare(&from, &to) != 0)) {
            return true;
        }
    }
    return false;
}

static dirty_doc_t in_new_partitions(dirty_doc_t doc)
{
    doc.before = doc.image;
    doc.stray = NULL;
    return doc;
}

/* Notes where each document's rows are after they were written, and that it must be read again.
 * After a write that may be partly done, a row may be in its old partition, its new one, or both.
 * Such a document is listed once for each of the two. */
static void note_written(call_t *call, dirty_docs_t *pending, bool must_repeat_all)
{
    const size_t count = pending->count;
    for (size_t i = 0; i < count; i++) {
        dirty_doc_t *doc = &pending->items[i];
        doc->is_read = false;
        if (!must_repeat_all && !doc->has_failed) {
            *doc = in_new_partitions(*doc);
            doc->state = COPIES_EQUAL_BEFORE;
            continue;
        }
        doc->state = COPIES_UNKNOWN;
        doc->unchanged_tables = 0;
        if (reaches_new_partition(call, doc)) {
            const dirty_doc_t second = in_new_partitions(*doc);
            VEC_PUSH(&call->arena, *pending, second);
        }
    }
}

/* After a switch, `before` may lack the fields that place a row in the new tables. So this searches
 * every table for the rows, and lists each one that it finds. */
static status_t find_rows_anywhere(call_t *call, dirty_docs_t *pending)
{
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, *pending) {
        list_add_value(&ids, &pending->items[i].id);
    }
    const tables_t tables = query_tables(call);
    id_lookups_t places = {0};
    VEC_EACH (t, tables) {
        TRY(locate_ids(call, tables.items[t], &ids, &places));
    }
    VEC_EACH (i, places) {
        const dirty_doc_t doc = {.id = places.items[i].id, .stray = places.items[i].collection};
        VEC_PUSH(&call->arena, *pending, doc);
    }
    return STATUS_OK;
}

/* Reads the log, and drops the documents whose rows agree with it. */
static status_t prepare_pass(call_t *call, sync_t *sync)
{
    if (sync->has_switched) {
        TRY(find_rows_anywhere(call, &sync->pending));
    }
    TRY(rows_read(call, &sync->pending));
    drop_synced(&sync->pending);
    dirty_docs_t arriving = {0};
    for (size_t i = 0; !call_in_transaction(call) && i < sync->pending.count; i++) {
        if (reaches_new_partition(call, &sync->pending.items[i])) {
            VEC_PUSH(&call->arena, arriving, in_new_partitions(sync->pending.items[i]));
        }
    }
    return intents_add(call, &sync->rows->intents, &arriving);
}

/* Outside a transaction, a rejected insert only means that the next pass must replace the row. */
static status_t write_rows(call_t *call, sync_t *sync, copy_writer_t *writer)
{
    status_t status = copies_write(call, writer, &sync->pending);
    due_rows_t *rows = sync->rows;
    rows->is_rejected_by_log = writer->is_rejected_by_log;
    if (writer->unplaceable.domain != 0) {
        rows->unplaceable = writer->unplaceable;
    }
    VEC_EACH (i, sync->pending) {
        const dirty_doc_t *doc = &sync->pending.items[i];
        if (doc->write_error) {
            rows->rejected = BSON_MIN(rows->rejected, i);
        }
        if (doc->write_error && !status && doc->state != COPIES_INSERTED) {
            status = status_from_write_error(call, doc->write_error, NULL);
        }
    }
    return status;
}

static status_t fail_all(const dirty_docs_t *pending, status_t failure)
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
    copy_writer_t writer = {.tables = query_tables(call), .log_inserts = sync->rows->log_inserts};
    const status_t status = write_rows(call, sync, &writer);
    /* An insert that checks `misses` before this report has written its rows by then. One more pass
     * therefore finds those rows, and an insert that checks later syncs them itself. */
    const bool reports_miss =
        writer.missed_copy && !sync->has_reported_miss && (!status || send_may_go_on(call, status));
    note_written(call, &sync->pending, reports_miss);
    if (reports_miss) {
        const status_t reported = rows_report_miss(call);
        if (reported) {
            return fail_all(&sync->pending, reported);
        }
        sync->has_reported_miss = true;
    }
    return status;
}

/* ---- Passes until the reads agree ---- */

static bool may_skip_second_read(const due_rows_t *rows)
{
    bool may_skip = rows->ids_are_ours && rows->dirty.count > MAX_REREAD_DOCUMENTS;
    VEC_EACH (i, rows->dirty) {
        may_skip = may_skip && rows->dirty.items[i].is_read;
    }
    return may_skip;
}

/* Ends the sync if the rows that were just inserted equal the log for certain. */
static status_t prove_rows_current(call_t *call, sync_t *sync)
{
    VEC_EACH (i, sync->pending) {
        if (sync->pending.items[i].state != COPIES_EQUAL_BEFORE) {
            return STATUS_OK;
        }
    }
    const catalog_t *before = call->catalog;
    TRY(catalog_refresh(call));
    if (catalog_same_revision(before, call->catalog) &&
        rows_version(call) == sync->rows->version_before) {
        sync->pending.count = 0;
    }
    return STATUS_OK;
}

/* Stops working on the documents that have failed, or on all of them. */
static void give_up(call_t *call, sync_t *sync, status_t cause, bool on_all)
{
    size_t kept = 0;
    VEC_EACH (i, sync->pending) {
        const dirty_doc_t *doc = &sync->pending.items[i];
        if (on_all || doc->has_failed) {
            VEC_PUSH(&call->arena, sync->behind, *doc);
        } else {
            sync->pending.items[kept++] = *doc;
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
        status_t status = run_pass(call, sync);
        if (!status && is_first && may_skip_second_read(sync->rows)) {
            status = prove_rows_current(call, sync);
        }
        if (status) {
            handle_failed_pass(call, sync, &retry, status, planned);
        } else {
            sync->has_switched = false;
        }
    }
}

status_t rows_sync(call_t *call, due_rows_t *rows)
{
    sync_t sync = {.rows = rows, .has_switched = rows->has_switched};
    rows->rejected = rows->dirty.count;
    if (layout_has_query_tables(catalog_layout(call))) {
        VEC_EACH (i, rows->dirty) {
            VEC_PUSH(&call->arena, sync.pending, rows->dirty.items[i]);
        }
    }
    if (call_in_transaction(call)) {
        return sync.pending.count > 0 ? run_pass(call, &sync) : STATUS_OK;
    }
    if (sync.pending.count > 0) {
        run_passes(call, &sync);
    }
    if (sync.cause) {
        return intents_abandon(call, &rows->intents, &sync.behind, sync.cause);
    }
    intents_finish(call, &rows->intents);
    return STATUS_OK;
}

/* ---- Other ways in ---- */

static status_t sync_scanned(const docs_t *docs, void *context)
{
    call_t *call = context;
    const table_t *log = catalog_log(call);
    due_rows_t rows = {0};
    VEC_EACH (i, *docs) {
        partition_t partition;
        dirty_doc_t doc = {.id = doc_value(docs->items[i], "_id"), .before = docs->items[i]};
        if (place_stored(log, doc.before, &partition, NULL)) {
            doc.log_collection = catalog_partition_name(call, log, partition);
        }
        VEC_PUSH(&call->arena, rows.dirty, doc);
    }
    return rows_sync(call, &rows);
}

status_t rows_sync_matches(call_t *call, const char *name, const bson_t *filter)
{
    return scan_batches(call, name, filter, NULL, SCAN_BATCH_SIZE, sync_scanned, call);
}

status_t rows_before_update(call_t *call, const dirty_docs_t *dirty)
{
    if (catalog_deployment(call) != DEPLOYMENT_CLUSTER || !call_in_transaction(call) ||
        !layout_has_query_tables(catalog_layout(call))) {
        return STATUS_OK;
    }
    TRY(rows_read(call, dirty));
    VEC_EACH (i, *dirty) {
        dirty_doc_t *doc = &dirty->items[i];
        if (doc->state == COPIES_UNKNOWN) {
            doc->before = doc->image;
            doc->state = COPIES_EQUAL_BEFORE;
        }
        doc->is_read = false;
    }
    return STATUS_OK;
}
