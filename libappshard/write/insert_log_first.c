/* An ordered batch must store nothing after its first rejected document, and grouping a batch by
 * the collections of a split log changes its order. So such a batch is grouped only inside a
 * transaction, which a rejection undoes, or where no document can be rejected. */
#include "write/insert_log_first.h"

#include "catalog/cache.h"
#include "server/time_limit.h"
#include "write/new_rows.h"
#include "write/query_rows.h"
#include "write/transaction.h"

/* The server takes any document within these two limits. */
enum { MAX_DOCUMENT_BYTES = 16 << 20, MAX_DOCUMENT_DEPTH = 100 };

/* ---- The log ---- */

static bool ids_are_ours(const insert_batch_t *batch)
{
    VEC_EACH (i, batch->entries) {
        if (batch->entries.items[i]->has_own_id) {
            return false;
        }
    }
    return true;
}

/* Whether the server takes every document for certain, given that their ids are new. */
static bool none_can_be_rejected(const call_t *call, const insert_batch_t *batch)
{
    const record_t *record = catalog_record(call);
    if (!doc_is_empty(record->indexes) || doc_has(record->options, "validator")) {
        return false;
    }
    /* A compound index rejects a document that has arrays in two of its fields. */
    const docs_t *indexes = &catalog_log(call)->policy.indexes;
    VEC_EACH (i, *indexes) {
        if (bson_count_keys(indexes->items[i]) > 1) {
            return false;
        }
    }
    VEC_EACH (i, batch->entries) {
        const bson_t *doc = batch->entries.items[i]->doc;
        if (doc->len > MAX_DOCUMENT_BYTES || doc_deeper_than(doc, MAX_DOCUMENT_DEPTH)) {
            return false;
        }
    }
    return true;
}

static status_t choose_send(call_t *call, insert_batch_t *batch, send_t *send)
{
    if (batch->log_destinations == 1 || !batch->request->ordered) {
        *send = insert_batch_grouped(call, batch);
        return STATUS_OK;
    }
    if (ids_are_ours(batch)) {
        /* Another process may have added an index or a validator that can reject a document. */
        TRY(catalog_refresh(call));
        TRY(insert_batch_provision(call, batch));
        if (none_can_be_rejected(call, batch)) {
            *send = insert_batch_grouped(call, batch);
            send->ordered = false;
            return STATUS_OK;
        }
    }
    *send = insert_batch_in_order(call, batch);
    return STATUS_OK;
}

static status_t send_all_or_none(call_t *call, void *context)
{
    insert_batch_t *batch = context;
    TRY(insert_batch_provision(call, batch));
    send_t send = insert_batch_grouped(call, batch);
    TRY(send_statements(call, &send));
    return send_rejection_for_caller(call, &send);
}

static status_t send_to_log(call_t *call, insert_batch_t *batch, const write_plan_t *plan)
{
    if (plan->log_in_transaction && batch->log_destinations > 1) {
        const status_t status = transaction_run(call, send_all_or_none, batch);
        if (!status) {
            insert_batch_set_outcomes(batch, OUTCOME_APPLIED);
            return STATUS_OK;
        }
        if (status_is(status, FAILURE_COLLECTION_LOST) ||
            status_is(status, FAILURE_LAYOUT_CHANGED)) {
            return status;
        }
        if (!status->is_write_error) {
            insert_batch_set_outcomes(batch, OUTCOME_UNKNOWN);
            return status;
        }
        /* A rejection has undone the whole transaction, but a plain collection would keep the other
         * documents. So the batch is sent again, without one. */
    }
    send_t send;
    TRY(choose_send(call, batch, &send));
    const status_t status = send_statements(call, &send);
    insert_batch_take_receipts(call, batch, &send);
    return status;
}

/* ---- The rows ---- */

/* mongos reports a shard's timeout or broken connection as a write error, though the shard may have
 * stored the document. */
static bool is_in_doubt(const receipt_t *receipt)
{
    if (receipt->outcome != OUTCOME_REJECTED) {
        return receipt->outcome == OUTCOME_UNKNOWN;
    }
    const int64_t code = doc_int(receipt->write_error, "code");
    return code == SERVER_MAX_TIME_MS_EXPIRED || failure_kind_of_code(code) != FAILURE_STATEMENT;
}

/* A document that is there already is uncertain too. It may be this very one, which the caller has
 * sent again after a writer of the first release left its rows behind. */
static bool may_be_stored(const receipt_t *receipt)
{
    return is_in_doubt(receipt) || doc_int(receipt->write_error, "code") == SERVER_DUPLICATE_KEY;
}

/* The streaming writer gathers the rows of many batches, and takes over the intents with them. If
 * the uncertain documents cannot be synced, it must not delete the intents that list them. */
static status_t hand_rows_to_writer(call_t *call, const insert_batch_t *batch, new_rows_t *rows,
                                    status_t log_status)
{
    status_t status = STATUS_OK;
    if (status_is(log_status, FAILURE_UNREACHABLE)) {
        status = intents_abandon(call, &rows->intents, &rows->uncertain, log_status);
    } else {
        status = query_rows_sync(call, &rows->uncertain, NULL);
    }
    if (status) {
        rows->intents.count = 0;
    }
    if (rows->stored.count == 0) {
        intents_finish(call, &rows->intents);
    } else {
        batch->request->on_rows_due(batch->request->writer, rows);
    }
    return status;
}

static status_t store_rows(call_t *call, const insert_batch_t *batch, const dirty_docs_t *all,
                           new_rows_t *rows, status_t log_status)
{
    VEC_EACH (i, *all) {
        const receipt_t *receipt = &batch->entries.items[i]->receipt;
        if (receipt->outcome == OUTCOME_APPLIED) {
            VEC_PUSH(&call->arena, rows->stored, all->items[i]);
        } else if (may_be_stored(receipt)) {
            VEC_PUSH(&call->arena, rows->uncertain, insert_batch_dirty_doc(batch, i));
        }
        /* A write that is in doubt may reach the log later still, so its intents must stay. */
        if (is_in_doubt(receipt)) {
            rows->intents.count = 0;
        }
    }
    /* A log that did not meet the write concern may be rolled back, so it must be read again. */
    if (call_root(call)->concern_error.error) {
        rows->ids_are_ours = false;
        rows->intents.count = 0;
    }
    if (batch->request->on_rows_due) {
        return hand_rows_to_writer(call, batch, rows, log_status);
    }
    if (status_is(log_status, FAILURE_UNREACHABLE)) {
        return intents_abandon(call, &rows->intents, all, log_status);
    }
    return new_rows_store(call, rows);
}

status_t insert_log_first(call_t *call, insert_batch_t *batch, const write_plan_t *plan)
{
    if (!layout_has_query_tables(catalog_layout(call))) {
        return send_to_log(call, batch, plan);
    }
    new_rows_t rows = {.ids_are_ours = ids_are_ours(batch),
                       .version_before = conflict_version(call)};
    const dirty_docs_t all = insert_batch_rows(call, batch);
    TRY(intents_add(call, &rows.intents, &all));
    /* The rows of whatever the log has taken are written even if the log then failed. */
    const status_t log_status = send_to_log(call, batch, plan);
    time_limit_suspend(call);
    const status_t rows_status = store_rows(call, batch, &all, &rows, log_status);
    time_limit_resume(call);
    return log_status ? log_status : rows_status;
}
