/* The guarantee: once all writers have returned, each query table equals the log.
 *
 * Whoever changes a log document then reads it, writes its rows as read, and reads it again, until
 * two reads agree. Take the last write to any row. Its writer read the log afterwards, and saw it
 * agree with the row. Any later change of the log would have been followed by a later write to the
 * row, and there was none. So the row equals the log.
 *
 * A transaction needs only one pass, because another writer of the same row must wait for it or
 * abort it.
 *
 * A large insert is spared the second read; new_rows.c tells how. In return, whoever misses a row
 * that should be there raises the record's `misses` before it finishes. */
#include "write/query_rows.h"

#include "catalog/record_update.h"
#include "catalog/restart.h"
#include "layout/names.h"
#include "layout/order.h"
#include "read/collect.h"
#include "write/backlog.h"
#include "write/row_writer.h"

enum { SYNC_BATCH_SIZE = 10000 };

/* One batch of documents whose rows are being synced. */
typedef struct {
    row_sources_t pending; /* Their rows are not yet known to equal the log. */
    row_findings_t findings;
    bool has_reported_miss;
} sync_t;

/* ---- Reading the log ---- */

typedef struct {
    bson_value_t id; /* It comes first, so that value_compare_untyped() sorts these. */
    const bson_t *image;
} found_t;

static void assign_images(arena_t *arena, const docs_t *images, const row_sources_t *sources)
{
    found_t *found = arena_alloc(arena, images->count * sizeof *found);
    VEC_EACH (i, *images) {
        found[i] = (found_t){doc_value(images->items[i], "_id"), images->items[i]};
    }
    qsort(found, images->count, sizeof *found, value_compare_untyped);
    VEC_EACH (i, *sources) {
        row_source_t *source = &sources->items[i];
        const found_t *match =
            bsearch(&source->dirty.id, found, images->count, sizeof *found, value_compare_untyped);
        if (match) {
            source->image = match->image;
        }
    }
}

/* Reads the images that are still missing: from one collection, or with NULL from the whole log. */
static status_t read_missing_images(call_t *call, const row_sources_t *sources,
                                    const char *collection)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    VEC_EACH (i, *sources) {
        if (!sources->items[i].image) {
            list_add_value(&ids, &sources->items[i].dirty.id);
        }
    }
    if (ids.count == 0) {
        return STATUS_OK;
    }
    const bson_t *filter = filter_by_ids(arena, &ids);
    collection_set_t collections;
    if (collection) {
        collections = collection_set_of_one(arena, catalog_log(call), collection, filter);
    } else {
        TRY(route_table(call, catalog_log(call), filter, &collections));
    }
    const strings_t fields = layout_copied_fields(arena, catalog_layout(call));
    const bson_t *opts = DOC(arena, "projection", BCON_DOCUMENT(projection_of(arena, &fields)),
                             "batchSize", BCON_INT32(SYNC_BATCH_SIZE + 1));
    docs_t images = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &images));
    assign_images(arena, &images, sources);
    return STATUS_OK;
}

/* Returns the sources from `first` on that were last seen in the same collection as that one. */
static row_sources_t neighbours_in_collection(const row_sources_t *sources, size_t first)
{
    row_sources_t neighbours = {.items = sources->items + first, .count = 1};
    const char *collection = neighbours.items[0].dirty.log_collection;
    while (first + neighbours.count < sources->count &&
           strcmp(neighbours.items[neighbours.count].dirty.log_collection, collection) == 0) {
        neighbours.count++;
    }
    return neighbours;
}

static status_t read_images(call_t *call, const row_sources_t *sources)
{
    VEC_EACH (i, *sources) {
        sources->items[i].image = NULL;
    }
    for (size_t first = 0; first < sources->count;) {
        const row_sources_t neighbours = neighbours_in_collection(sources, first);
        const char *collection = neighbours.items[0].dirty.log_collection;
        /* After a switch the name may be one of the old log's. */
        partition_t partition;
        const bool is_in_use =
            name_is_partition(collection, call_logical(call), catalog_log(call), &partition);
        TRY(read_missing_images(call, &neighbours, is_in_use ? collection : NULL));
        first += neighbours.count;
    }
    /* Another writer may have moved a document, or deleted it and inserted it elsewhere. */
    if (table_is_split(catalog_log(call)) && !call_in_transaction(call)) {
        return read_missing_images(call, sources, NULL);
    }
    return STATUS_OK;
}

/* ---- One pass ---- */

static bool same_image(const bson_t *left, const bson_t *right)
{
    return left && right ? bson_equal(left, right) : left == right;
}

static void drop_synced(row_sources_t *pending)
{
    size_t kept = 0;
    VEC_EACH (i, *pending) {
        const row_source_t *source = &pending->items[i];
        if (!source->dirty.rows_match_before || !same_image(source->dirty.before, source->image)) {
            pending->items[kept++] = *source;
        }
    }
    pending->count = kept;
}

/* After a write that may be partly done, a row may be in its old partition, its new one, or both.
 * So each document is listed once for each of the two. */
static void expect_rows_in_both_places(call_t *call, row_sources_t *pending)
{
    const size_t count = pending->count;
    for (size_t i = 0; i < count; i++) {
        pending->items[i].dirty.rows_match_before = false;
        row_source_t second = pending->items[i];
        if (second.image && !same_image(second.dirty.before, second.image)) {
            second.dirty.before = second.image;
            VEC_PUSH(&call->arena, *pending, second);
        }
    }
}

status_t query_rows_report_miss(call_t *call)
{
    if (!record_exists(catalog_record(call))) {
        return STATUS_OK;
    }
    return record_count_miss(call);
}

/* Reads the log, drops the documents whose rows agree with it, and writes the rows of the rest. */
static status_t run_pass(call_t *call, sync_t *sync)
{
    TRY(read_images(call, &sync->pending));
    drop_synced(&sync->pending);
    sync->findings.missed_row = false;
    const status_t status = row_writer_write(call, &sync->pending, &sync->findings);
    if (status) {
        expect_rows_in_both_places(call, &sync->pending);
        return status;
    }
    /* An insert that checks `misses` before this report has written its rows by then. One more pass
     * therefore finds those rows, and an insert that checks later syncs them itself. */
    if (sync->findings.missed_row && !sync->has_reported_miss) {
        expect_rows_in_both_places(call, &sync->pending);
        TRY(query_rows_report_miss(call));
        sync->has_reported_miss = true;
        return STATUS_OK;
    }
    VEC_EACH (i, sync->pending) {
        row_source_t *source = &sync->pending.items[i];
        source->dirty.before = source->image;
        source->dirty.rows_match_before = true;
    }
    return STATUS_OK;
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

/* ---- Passes until the reads agree ---- */

static status_t run_pass_after_switch(call_t *call, sync_t *sync)
{
    TRY(find_rows_anywhere(call, &sync->pending));
    return run_pass(call, sync);
}

/* Returns STATUS_OK if the failed pass should be run again. */
static status_t prepare_retry(call_t *call, retry_t *retry, status_t failure)
{
    if (status_has_code(failure, SERVER_COLLECTION_UUID_MISMATCH)) {
        catalog_invalidate(call->target.state);
    }
    if (status_is(failure, FAILURE_UNREACHABLE) ||
        !retry_allowed(call, retry, RETRY_IDEMPOTENT_STEP)) {
        return failure;
    }
    return STATUS_OK;
}

static status_t run_passes(call_t *call, sync_t *sync)
{
    retry_t retry = {0};
    bool has_switched = false;
    /* The log has the write, so the time that it took must not count against the rows. */
    retry_note_progress(call);
    while (sync->pending.count > 0) {
        if (!retry_allowed(call, &retry, RETRY_CONCURRENT_CHANGE)) {
            return status_refusal(call, APPSHARD_ERROR_BEHIND, "the document kept changing");
        }
        const catalog_t *planned = call->catalog;
        status_t status;
        if (has_switched) {
            status = run_pass_after_switch(call, sync);
        } else {
            status = run_pass(call, sync);
        }
        if (!status) {
            has_switched = false;
            continue;
        }
        status = restart_after(call, &retry, status, planned);
        if (status) {
            TRY(prepare_retry(call, &retry, status));
        } else {
            has_switched = true;
            expect_rows_in_both_places(call, &sync->pending);
        }
    }
    return STATUS_OK;
}

static row_sources_t sources_of(arena_t *arena, const dirty_docs_t *dirty)
{
    row_sources_t sources = {0};
    VEC_EACH (i, *dirty) {
        VEC_PUSH(arena, sources, (row_source_t){.dirty = dirty->items[i]});
    }
    return sources;
}

static status_t leave_to_backlog(call_t *call, const row_sources_t *pending,
                                 const dirty_docs_t *not_begun, status_t cause)
{
    dirty_docs_t begun = {0};
    VEC_EACH (i, *pending) {
        VEC_PUSH(&call->arena, begun, pending->items[i].dirty);
    }
    backlog_add(call, &begun);
    return backlog_add_after_failure(call, not_begun, cause);
}

status_t query_rows_sync(call_t *call, const dirty_docs_t *dirty)
{
    if (!layout_has_query_tables(catalog_layout(call))) {
        return STATUS_OK;
    }
    row_findings_t findings = {0};
    for (dirty_docs_t rest = *dirty; rest.count > 0;) {
        const arena_t mark = call->arena;
        const dirty_docs_t batch = {.items = rest.items,
                                    .count = BSON_MIN(rest.count, (size_t)SYNC_BATCH_SIZE)};
        rest = (dirty_docs_t){.items = rest.items + batch.count, .count = rest.count - batch.count};
        sync_t sync = {.pending = sources_of(&call->arena, &batch), .findings = findings};
        if (call_in_transaction(call)) {
            TRY(run_pass(call, &sync));
        } else {
            const status_t status = run_passes(call, &sync);
            if (status) {
                return leave_to_backlog(call, &sync.pending, &rest, status);
            }
        }
        findings = sync.findings;
        arena_rewind(&call->arena, &mark);
    }
    if (findings.unplaceable.domain != 0) {
        return status_refusal(
            call, APPSHARD_ERROR_BEHIND,
            "stored; query table behind for a document that has no place in it: %s",
            findings.unplaceable.message + strlen(ERROR_PREFIX));
    }
    return STATUS_OK;
}

status_t query_rows_remove(call_t *call, const dirty_docs_t *dirty)
{
    const arena_t mark = call->arena;
    /* A source without an image stands for a document that is gone. */
    const row_sources_t gone = sources_of(&call->arena, dirty);
    row_findings_t findings = {0};
    const status_t status = row_writer_write(call, &gone, &findings);
    arena_rewind(&call->arena, &mark);
    return status;
}

status_t query_rows_drain_backlog(call_t *call)
{
    /* The caller's transaction could still abort, and would take the mended rows with it. */
    if (call_in_transaction(call)) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    const dirty_docs_t backlog = backlog_take(call);
    const status_t status = query_rows_sync(call, &backlog);
    arena_rewind(&call->arena, &mark);
    /* What failed is back in the backlog, and is no fault of this call. But if no server answered,
     * the caller's timeout has passed, and its own write must not wait for a second one. */
    if (status_is(status, FAILURE_UNREACHABLE)) {
        return status_as_driver(call, MONGOC_ERROR_SERVER_SELECTION,
                                MONGOC_ERROR_SERVER_SELECTION_FAILURE, "No suitable servers found");
    }
    return STATUS_OK;
}
