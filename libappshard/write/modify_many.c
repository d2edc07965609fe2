/* The ids of all matches are listed and checked before the first document is changed. So a refusal
 * changes nothing, and a document that moves is not met again in its new collection. The documents
 * are then changed in batches that each fit in a transaction. */
#include "write/modify_many.h"

#include "base/spool.h"
#include "catalog/restart.h"
#include "plan/cover.h"
#include "write/search.h"
#include "write/transaction.h"

enum { MAX_BATCH_DOCUMENTS = 500, MAX_BATCH_BYTES = 1 << 20 };

/* Documents of one collection that are still to be changed. */
typedef struct {
    const char *collection;
    const bson_t *ids; /* An array. */
} batch_t;

/* ---- Listing the matches ---- */

/* Reads the matches that go into one batch. `next` is the first of them, and then the one after. */
static status_t read_batch(call_t *call, stream_t *stream, const bson_t **next, docs_t *found)
{
    const char *collection = arena_printf(&call->arena, "%s", doc_string(*next, SOURCE_FIELD));
    size_t bytes = 0;
    do {
        VEC_PUSH(&call->arena, *found, arena_copy(&call->arena, *next));
        bytes += (*next)->len;
        TRY(stream_next(stream, next));
    } while (*next && found->count < MAX_BATCH_DOCUMENTS && bytes < MAX_BATCH_BYTES &&
             strcmp(doc_string(*next, SOURCE_FIELD), collection) == 0);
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

static status_t list_batches(call_t *call, const modification_t *modification,
                             const read_plan_t *plan, spool_t *batches, bool *found_any)
{
    stream_t *stream;
    TRY(search_open(call, modification, plan, &stream));
    const bson_t *next;
    TRY(stream_next(stream, &next));
    *found_any = next != NULL;
    while (next) {
        const arena_t mark = call->arena;
        docs_t found = {0};
        TRY(read_batch(call, stream, &next, &found));
        TRY(search_check_matches(call, modification, &found));
        TRY(spool_batch(call, &found, batches));
        arena_rewind(&call->arena, &mark);
    }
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
    const bool is_resharding = catalog_is_resharding(call);
    /* Without a transaction, a failure midway hides which documents of a batch were changed. That
     * must be known where a document may need a second try, or a switch may cut the batch short. */
    if (!call->catalog->server.has_transactions &&
        (modification->changes_partition_key ||
         (is_resharding && !operation_removes(modification->op)))) {
        return modify_one_by_one(call, modification, batch, result);
    }
    const bool runs_in_own_transaction =
        transaction_can_start(call) &&
        (modification->may_move || modification->changes_rows || is_resharding);
    const status_t status = modify_ids(call, modification, batch, result);
    /* A plain collection keeps the changes that came before a write error, but the transaction has
     * undone them. They are made again, up to the document that fails. */
    if (status && status->is_write_error && runs_in_own_transaction) {
        return modify_one_by_one(call, modification, batch, result);
    }
    return status;
}

static status_t modify_matches(call_t *call, const modification_t *modification,
                               const read_plan_t *plan, retry_t *restarts, bool *found_any,
                               statement_result_t *result);

/* After a switch the documents of a batch lie in other collections, and have other rows. So they
 * are searched for again by their ids, as a modification of their own under the new layout. */
static status_t modify_after_switch(call_t *call, const modification_t *modification,
                                    const batch_t *batch, retry_t *restarts,
                                    statement_result_t *result)
{
    arena_t *arena = &call->arena;
    operation_t op = *modification->op;
    const bson_t *by_ids = DOC(arena, "_id", "{", "$in", BCON_ARRAY(batch->ids), "}");
    op.filter = filter_is_random(op.filter) ? by_ids : filter_and(arena, op.filter, by_ids);
    op.opts = doc_except(arena, op.opts, NAMES("hint"));
    const modification_t narrowed = modification_describe(call, &op, modification->command_opts);
    const plan_input_t input = catalog_plan_input(call);
    /* Planning as if under a collation prunes less, and so is right with one or without. */
    const read_plan_t plan = read_plan_whole(arena, &input, op.filter, true);
    bool found_any;
    return modify_matches(call, &narrowed, &plan, restarts, &found_any, result);
}

static status_t modify_batch_across_switch(call_t *call, const modification_t *modification,
                                           batch_t *batch, const catalog_t *planned,
                                           retry_t *restarts, statement_result_t *result)
{
    if (catalog_same_places(planned, call->catalog)) {
        const status_t status = modify_batch(call, modification, batch, result);
        if (!status || result->is_incomplete) {
            return status;
        }
        TRY(restart_after(call, restarts, status, planned));
    }
    return modify_after_switch(call, modification, batch, restarts, result);
}

static status_t modify_matches(call_t *call, const modification_t *modification,
                               const read_plan_t *plan, retry_t *restarts, bool *found_any,
                               statement_result_t *result)
{
    const catalog_t *planned = call->catalog;
    spool_t *batches = spool_new(&call->arena);
    const status_t listed = list_batches(call, modification, plan, batches, found_any);
    TRY(search_blame_statement(call, modification, listed));
    for (;;) {
        const bson_t *entry;
        bson_error_t error;
        if (!spool_next(batches, &entry, &error)) {
            return status_from_error(call, &error, NULL);
        }
        if (!entry) {
            return STATUS_OK;
        }
        const arena_t mark = call->arena;
        batch_t batch = {doc_string(entry, "collection"), doc_child(&call->arena, entry, "ids")};
        TRY(modify_batch_across_switch(call, modification, &batch, planned, restarts, result));
        arena_rewind(&call->arena, &mark);
    }
}

status_t modify_many(call_t *call, const modification_t *modification, const read_plan_t *plan,
                     bool *found_any, statement_result_t *result)
{
    retry_t restarts = {0};
    return modify_matches(call, modification, plan, &restarts, found_any, result);
}
