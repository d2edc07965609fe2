#include "write/insert_atomic.h"

#include "catalog/catalog.h"
#include "write/new_rows.h"
#include "write/transaction.h"

typedef struct {
    insert_batch_t *batch;
    insert_rejection_t *rejection;
} attempt_t;

static status_t store_documents_and_rows(call_t *call, void *context)
{
    const attempt_t *attempt = context;
    insert_rejection_t *rejection = attempt->rejection;
    TRY(insert_batch_provision(call, attempt->batch));
    send_t send = insert_batch_grouped(call, attempt->batch);
    const dirty_docs_t rows = insert_batch_rows(call, attempt->batch);
    const status_t status = new_rows_send_in_transaction(call, &rows, &send);
    const size_t rejected = send_first_rejected(&send);
    *rejection = (insert_rejection_t){.position = rows.count};
    if (rejected < send.statements.count) {
        rejection->position = rejected % rows.count;
        rejection->is_of_row = rejected >= rows.count;
    }
    return status;
}

status_t insert_in_own_transaction(call_t *call, insert_batch_t *batch,
                                   insert_rejection_t *rejection)
{
    *rejection = (insert_rejection_t){0};
    attempt_t attempt = {batch, rejection};
    const status_t status = transaction_run(call, store_documents_and_rows, &attempt);
    if (!status) {
        insert_batch_set_outcomes(batch, OUTCOME_APPLIED);
    } else if (status->is_write_error && rejection->position < batch->entries.count) {
        rejection->write_error = status;
        return STATUS_OK;
    }
    return status;
}

status_t insert_in_callers_transaction(call_t *call, insert_batch_t *batch)
{
    /* The order is kept, so that the count at a rejection is that of a plain collection. */
    send_t send = insert_batch_in_order(call, batch);
    const status_t log_status = send_statements(call, &send);
    insert_batch_take_receipts(call, batch, &send);
    const size_t count = batch->entries.count;
    if (!layout_has_query_tables(catalog_layout(call)) || send_first_rejected(&send) < count) {
        return log_status;
    }
    send_t of_rows = {.kind = SEND_INSERTS};
    status_t status = log_status;
    if (!status) {
        const dirty_docs_t rows = insert_batch_rows(call, batch);
        status = new_rows_send_in_transaction(call, &rows, &of_rows);
    }
    if (send_first_rejected(&of_rows) == of_rows.statements.count) {
        transaction_abort_callers(call, status);
        return status;
    }
    const size_t rejected = send_first_rejected(&of_rows) % count;
    for (size_t i = rejected; i < count; i++) {
        batch->entries.items[i]->receipt = (receipt_t){.outcome = OUTCOME_UNSENT};
    }
    insert_batch_reject(batch, rejected, status);
    return STATUS_OK;
}
