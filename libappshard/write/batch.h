/* Sends neighbouring updates or deletes of one request together.
 *
 * A batch is only a short cut. Whatever it does not finish is left for modify_run(), which takes
 * one statement at a time and has the rules for every case. */
#ifndef APPSHARD_WRITE_BATCH_H
#define APPSHARD_WRITE_BATCH_H

#include "write/batch_plan.h"

/* What a request's batches have shown so far. It starts zeroed. */
typedef struct {
    bool *is_done;      /* One for each statement of the request. */
    size_t alone_until; /* The statements before this one are not tried in a batch again. */
    size_t backoff;     /* So many statements go alone after a batch that finished none. */
    size_t size; /* The most statements in the next batch, or 0 until a batch has finished one. */
} batching_t;

/* Tries a batch that starts with the statement at `first`, and marks those that it has finished. It
 * adds what it did to the result, after a failure too. */
MUST_CHECK status_t batch_try(call_t *call, const write_request_t *request, size_t first,
                              batching_t *batching, write_result_t *result);
bool batch_has_done(const batching_t *batching, size_t index);

#endif
