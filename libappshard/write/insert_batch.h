/* Some documents of an insert that are stored together, and how they are sent to the log. */
#ifndef APPSHARD_WRITE_INSERT_BATCH_H
#define APPSHARD_WRITE_INSERT_BATCH_H

#include "write/dirty_doc.h"
#include "write/request.h"
#include "write/sender.h"

typedef struct {
    const bson_t *doc; /* It has its id. */
    size_t index;      /* Its position in the request. */
    bool has_own_id;   /* The id is the caller's, so it may be taken or known to others. */
    receipt_t receipt; /* The write error lasts as long as the call. */
} insert_entry_t;

typedef struct {
    const write_request_t *request;
    VEC(insert_entry_t *) entries;
    /* insert_batch_route() sets these three. */
    destinations_t destinations; /* The log's come first, and then the query tables'. */
    size_t log_destinations;
    const char **log_collections; /* One for each entry. */

    uint32_t error_domain; /* The domain of the write errors, once there is one. */
} insert_batch_t;

/* Finds the collections of the entries in every table, and provisions them. */
MUST_CHECK status_t insert_batch_route(call_t *call, insert_batch_t *batch);
/* Provisions them again, which costs nothing unless one has been lost. */
MUST_CHECK status_t insert_batch_provision(call_t *call, insert_batch_t *batch);

/* These return the send of the batch to the log. The first has one command for each collection, and
 * so changes the order. The second has one for each run of neighbours that share a collection. */
send_t insert_batch_grouped(call_t *call, const insert_batch_t *batch);
send_t insert_batch_in_order(call_t *call, const insert_batch_t *batch);

/* Gives each entry its receipt from such a send. */
void insert_batch_take_receipts(call_t *call, insert_batch_t *batch, send_t *send);
void insert_batch_set_outcomes(const insert_batch_t *batch, outcome_t outcome);
/* Rejects one entry with the write error that a failure holds. */
void insert_batch_reject(insert_batch_t *batch, size_t position, status_t write_error);

/* Returns an entry as a dirty document, without `before`. */
dirty_doc_t insert_batch_dirty_doc(const insert_batch_t *batch, size_t position);
/* Returns every entry as a dirty document whose `before` holds its copied fields. */
dirty_docs_t insert_batch_rows(call_t *call, const insert_batch_t *batch);

#endif
