/* Stores a batch and its rows in one transaction. The batch must be routed. */
#ifndef APPSHARD_WRITE_INSERT_ATOMIC_H
#define APPSHARD_WRITE_INSERT_ATOMIC_H

#include "write/insert_batch.h"

/* A document that made the server abort the transaction. */
typedef struct {
    status_t write_error; /* STATUS_OK if there was none. */
    size_t position;      /* Its position in the batch. */
    bool is_of_row;       /* The log took the document, and a query table rejected its row. */
} insert_rejection_t;

/* Runs a transaction of the library's own. Afterwards either every entry is applied, or none has a
 * receipt. A rejection is no failure. It may be due to an earlier document of the batch, which the
 * server might have rejected too, so it is certain only for the first entry. */
MUST_CHECK status_t insert_in_own_transaction(call_t *call, insert_batch_t *batch,
                                              insert_rejection_t *rejection);

/* Gives each entry its receipt, after a failure too. If the rows fail, this aborts the caller's
 * transaction, so that the documents cannot be committed without them. */
MUST_CHECK status_t insert_in_callers_transaction(call_t *call, insert_batch_t *batch);

#endif
