/* Runs the branches of a split pipeline on several connections at once, since the server gives one
 * command one core.
 *
 * Each worker takes a share of the collections, and brings its merged results as one batch. The
 * server then finishes the pipeline on those. If a worker fails or brings too much, the caller
 * sends the whole pipeline instead. So memory is bounded, and errors are the server's own. */
#ifndef APPSHARD_READ_WORKERS_H
#define APPSHARD_READ_WORKERS_H

#include "plan/read_request.h"
#include "server/call.h"

/* Returns the pipeline that finishes the request on the database, or NULL. */
const bson_t *workers_run(call_t *call, const read_request_t *request);

#endif
