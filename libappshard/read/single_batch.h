/* Asks for a small answer as the one batch of a raw command. That is less work for the driver than
 * a cursor, and the whole answer can be looked at before any of it is given out. */
#ifndef APPSHARD_READ_SINGLE_BATCH_H
#define APPSHARD_READ_SINGLE_BATCH_H

#include "plan/read_request.h"
#include "server/status.h"

enum { SINGLE_BATCH_SIZE = 2000 };

/* Whether a find with these options can be sent that way. */
bool single_batch_is_possible(const call_t *call, const bson_t *opts);

/* Runs the command, whose batch size must be SINGLE_BATCH_SIZE. It sets `answered` if `batch` then
 * iterates over the whole and right answer. Otherwise the reader must use a cursor. */
MUST_CHECK status_t single_batch_run(call_t *call, const read_request_t *request,
                                     const bson_t *command, bson_iter_t *batch, bool *answered);
/* The same for a request whose strategy is READ_FIND. */
MUST_CHECK status_t single_batch_find(call_t *call, const read_request_t *request,
                                      bson_iter_t *batch, bool *answered);

#endif
