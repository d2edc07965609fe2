/* The ids of all matches are listed and checked before the first document is changed. So a refusal
 * changes nothing, and a document that moves is not met again in its new collection. The documents
 * are then changed in batches that each fit in a transaction. */
#include "write/modify_many.h"

#include "base/spool.h"
#include "catalog/restart.h"
#include "plan/cover.h"
#include "write/search.h"
#include "write/transaction.h"

enum {
    MAX_BATCH_DOCUMENTS = 500,
    /* A command repeats each document's id and guard. */
    MAX_BATCH_GUARD_BYTES = 1 << 20,
    /* A transaction holds all that it has written in the server's cache. */
    MAX_BATCH_BYTES = 4 << 20,
    MAX_SNAPSHOT_BYTES = 16 << 20
};

/* One write of many, across its batches. */
typedef struct {
    retry_t restarts;
    bool is_in_snapshot;
    int64_t bytes; /* The size of the matches, where the search gives it. */
    bool found_any;
    size_t listed; /* The number of matches, from the searches that have run to their end. */
    statement_result_t *result;
} progress_t;

/* Documents of one collection that are still to be changed. */
typedef struct {
    const char *collection;
    const bson_t *ids; /* An array. */
} batch_t;

/* ---- Listing the matches ---- */

/* Reads the matches that go into one batch. `next` is the first of them, and then the one after. */
static status_t read_batch(call_t *call, stream_t *stream, const bson_t **next, docs_t *found,
                           int64_t *bytes)
{
    const char *collection = arena_printf(&call->arena, "%s", doc_string(*next, SOURCE_FIELD));
    const int64_t limit = *bytes + MAX_BATCH_BYTES;
    size_t guard_bytes = 0;
    do {
        VEC_PUSH(&call->arena, *found, arena_copy(&call->arena, *next));
        guard_bytes += (*next)->len;
        *bytes += doc_int(*next, SIZE_FIELD);
        TRY(stream_next(stream, next));
    } while (*next && found->count < MAX_BATCH_DOCUMENTS && guard_bytes < MAX_BATCH_GUARD_BYTES &&
             *bytes < limit && strcmp(doc_string(*next, SOURCE_FIELD), collection) == 0);
    return STATUS_OK;
}

static status_t spool_batch(call_t *call, const docs_t *found, spool_t *batches)
{
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, *found) {
        list_add_field(&ids, found->items[i], "_id");
    }
    const bson_t *entry =
        DOC(&call->arena, "collection", BCON_UTF8(doc_string(found->items[0], SOURCE_FIELD)), "ids",
            BCON_ARRAY(ids.doc));
    bson_error_t error;
    if (!spool_add(batches, entry, &error)) {
        return status_from_error(call, &error, NULL);
    }
    return STATUS_OK;
}

static status_t list_batches(call_t *call, const modification_t *modification, spool_t *batches,
                             progress_t *progress)
{
    stream_t *stream;
    TRY(search_open(call, modification, &stream));
    const bson_t *next;
    TRY(stream_next(stream, &next));
    progress->found_any |= next != NULL;
    size_t listed = 0;
    while (next) {
        const arena_t mark = call->arena;
        docs_t found = {0};
        TRY(read_batch(call, stream, &next, &found, &progress->bytes));
        TRY(search_check_matches(call, modification, &found));
        TRY(spool_batch(call, &found, batches));
        listed += found.count;
        arena_rewind(&call->arena, &mark);
    }
    progress->listed += listed;
    return STATUS_OK;
}

/* ---- Changing them ---- */

/* Without a transaction, another writer may change a document between its read and its guarded
 * update, which then skips it. The reply does not say which document was skipped. So the step is
 * repeated only where no document can be changed twice: for a delete, or for a single document. */
static status_t modify_ids(call_t *call, const modification_t *modification, const batch_t *batch,
                           statement_result_t *result)
{
    const bool may_repeat = operation_removes(modification->op) || bson_count_keys(batch->ids) == 1;
    retry_t retry = {0};
    do {
        const arena_t mark = call->arena;
        const int64_t matched_before = result->matched;
        size_t found;
        TRY(guarded_update_ids(call, modification, batch->collection, batch->ids, &found, result));
        arena_rewind(&call->arena, &mark);
        if (!may_repeat || (size_t)(result->matched - matched_before) == found) {
            retry_note_progress(call);
            return STATUS_OK;
        }
    } while (retry_allowed(call, &retry, RETRY_CONCURRENT_CHANGE));
    return search_conflict_timeout(call);
}

/* After a failure the batch holds the document that failed and those after it. */
static status_t modify_one_by_one(call_t *call, const modification_t *modification, batch_t *batch,
                                  statement_result_t *result)
{
    status_t status = STATUS_OK;
    list_t rest = list_new(&call->arena);
    DOC_EACH (id, batch->ids) {
        if (!status) {
            const batch_t single = {batch->collection, DOC(&call->arena, "0", BCON_ITER(&id))};
            status = modify_ids(call, modification, &single, result);
        }
        if (status) {
            list_add_iter(&rest, &id);
        }
    }
    batch->ids = rest.doc;
    return status;
}

/* After a failure the batch holds the documents that are still to be changed. */
static status_t modify_batch(call_t *call, const modification_t *modification, batch_t *batch,
                             statement_result_t *result)
{
    if (modification->plan.one_by_one) {
        return modify_one_by_one(call, modification, batch, result);
    }
    const bool has_own_transaction =
        transaction_can_start(call) && modification->plan.atomicity == ATOMICITY_OWN_TRANSACTION;
    const status_t status = modify_ids(call, modification, batch, result);
    /* A plain collection keeps the changes that came before a write error, but the transaction has
     * undone them. They are made again, up to the document that fails. */
    if (status && status->is_write_error && has_own_transaction) {
        return modify_one_by_one(call, modification, batch, result);
    }
    return status;
}

static status_t modify_matches(call_t *call, modification_t modification, progress_t *progress);

/* After a switch the documents of a batch lie in other collections, and have other rows. So they
 * are searched for again by their ids, as a modification of their own under the new layout. */
static status_t modify_after_switch(call_t *call, const modification_t *modification,
                                    const batch_t *batch, progress_t *progress)
{
    arena_t *arena = &call->arena;
    operation_t op = *modification->op;
    const bson_t *by_ids = DOC(arena, "_id", "{", "$in", BCON_ARRAY(batch->ids), "}");
    op.filter = filter_is_random(op.filter) ? by_ids : filter_and(arena, op.filter, by_ids);
    op.opts = doc_except(arena, op.opts, NAMES("hint"));
    const plan_input_t input = catalog_plan_input(call);
    /* Planning as if under a collation prunes less, and so is right with one or without. */
    const read_plan_t search = read_plan_direct(arena, &input, op.filter, true);
    return modify_matches(
        call, modification_describe(call, &op, modification->command_opts, &search), progress);
}

static status_t modify_batch_across_switch(call_t *call, modification_t *modification,
                                           batch_t *batch, const catalog_t *planned,
                                           progress_t *progress)
{
    /* Whether a match may move depends on transactions, so the matches must also be checked again
     * if the call has since learned that those do not work. */
    if (catalog_same_places(planned, call->catalog) &&
        modification->setting.has_transactions == call->catalog->server.has_transactions) {
        modification_keep_current(call, modification);
        const status_t status = modify_batch(call, modification, batch, progress->result);
        if (!status || progress->result->is_incomplete) {
            return status;
        }
        if (!restart_is_due(call, status, planned, NULL)) {
            progress->result->is_rejected = status->is_write_error;
            return status;
        }
        TRY(restart_call(call, &progress->restarts, status));
    }
    return modify_after_switch(call, modification, batch, progress);
}

static bool outgrows_snapshot(const progress_t *progress)
{
    return progress->is_in_snapshot && progress->bytes > MAX_SNAPSHOT_BYTES;
}

static status_t modify_matches(call_t *call, modification_t modification, progress_t *progress)
{
    const catalog_t *planned = call->catalog;
    spool_t *batches = spool_new(&call->arena);
    const status_t listed = list_batches(call, &modification, batches, progress);
    TRY(search_blame_statement(call, &modification, listed));
    while (!outgrows_snapshot(progress)) {
        const bson_t *entry;
        bson_error_t error;
        if (!spool_next(batches, &entry, &error)) {
            return status_from_error(call, &error, NULL);
        }
        if (!entry) {
            break;
        }
        const arena_t mark = call->arena;
        batch_t batch = {doc_string(entry, "collection"), doc_child(&call->arena, entry, "ids")};
        TRY(modify_batch_across_switch(call, &modification, &batch, planned, progress));
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

status_t modify_many(call_t *call, const modification_t *modification, bool *found_any,
                     statement_result_t *result)
{
    progress_t progress = {.result = result};
    const status_t status = modify_matches(call, *modification, &progress);
    *found_any = progress.found_any;
    return status;
}

/* ---- All in one transaction ---- */

typedef struct {
    const modification_t *modification;
    progress_t progress;
    statement_result_t result;
} snapshot_attempt_t;

static status_t modify_all(call_t *call, void *context)
{
    snapshot_attempt_t *attempt = context;
    attempt->result = (statement_result_t){0};
    attempt->progress = (progress_t){.is_in_snapshot = true, .result = &attempt->result};
    const arena_t mark = call->arena;
    const status_t status = modify_matches(call, *attempt->modification, &attempt->progress);
    /* A cursor must not outlive the session of the transaction that it was opened in. */
    arena_rewind(&call->arena, &mark);
    return status;
}

status_t modify_many_in_snapshot(call_t *call, const modification_t *modification, bool *found_any,
                                 statement_result_t *result)
{
    snapshot_attempt_t attempt = {.modification = modification};
    const status_t status = transaction_run_in_snapshot(call, modify_all, &attempt);
    /* A plain collection keeps the changes that came before a write error, and the abort has undone
     * them. With one match there were none, and a second search could only miss a move. */
    const bool has_undone_changes = status && status->is_write_error && attempt.progress.listed > 1;
    if (has_undone_changes || (!status && outgrows_snapshot(&attempt.progress))) {
        return modify_many(call, modification, found_any, result);
    }
    TRY(status);
    *found_any = attempt.progress.found_any;
    statement_result_add(result, &attempt.result);
    /* A read in a transaction does not itself check that its collections are still in use. */
    return *found_any ? STATUS_OK : catalog_confirm(call);
}
