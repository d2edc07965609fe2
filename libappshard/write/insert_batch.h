/* A batch of documents to insert, and the ways to send it to the log. */
#ifndef APPSHARD_WRITE_INSERT_BATCH_H
#define APPSHARD_WRITE_INSERT_BATCH_H

#include "catalog/destination.h"
#include "server/status.h"
#include "write/request.h"

typedef enum { INSERT_UNSENT, INSERT_STORED, INSERT_REJECTED, INSERT_UNKNOWN } insert_status_t;

typedef struct {
    const bson_t *doc; /* It has its id. */
    size_t index;      /* Its position in the request. */
    const char *log_collection;
    insert_status_t status;
    const bson_t *write_error; /* The server's reason, where it was rejected. */
} insert_entry_t;

typedef struct {
    const write_request_t *request;
    insert_entry_t *entries;
    size_t count;
    bool ids_are_ours;
    int64_t version_before;      /* See new_rows_t. */
    destinations_t destinations; /* The log's come first, and then the query tables'. */
    size_t log_destinations;

    int64_t inserted;
    bool any_rejected;
    bson_error_t driver_error; /* The driver's error for the last rejection. */
    /* No document can be rejected, and some may be stored by an earlier try. So a duplicate key
     * means that the document is stored. */
    bool is_resent;
} insert_batch_t;

/* Finds the destinations of the entries in every table. */
MUST_CHECK status_t insert_batch_route(call_t *call, insert_batch_t *batch);
/* Makes every entry unsent. */
void insert_batch_reset(insert_batch_t *batch);
/* Whether a rejection forbids sending any more documents. */
bool insert_batch_must_stop(const call_t *call, const insert_batch_t *batch);

/* These send the entries to the log, and set the status of each, after a failure too. A rejected
 * document is no failure of the first two. */

/* One command for each collection. This does not keep the order of the batch. */
MUST_CHECK status_t insert_batch_send_grouped(call_t *call, insert_batch_t *batch);
/* One command for each run of neighbouring entries that share a collection. */
MUST_CHECK status_t insert_batch_send_in_order(call_t *call, insert_batch_t *batch);
/* As few commands as the server allows. A rejection fails it, and leaves every entry unknown. So it
 * serves only where a rejection undoes everything, or where none can happen. */
MUST_CHECK status_t insert_batch_send_at_once(call_t *call, insert_batch_t *batch);

#endif
