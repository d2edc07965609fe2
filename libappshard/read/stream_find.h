/* A find whose answer is likely to be small, as one command. That is less work for the driver than
 * a cursor, and the whole answer can be looked at before any of it is given out. */
#ifndef APPSHARD_READ_STREAM_FIND_H
#define APPSHARD_READ_STREAM_FIND_H

#include "plan/read_request.h"
#include "server/call.h"

typedef struct {
    bson_iter_t rest;
    bson_t *current;
} quick_t;

/* False, mostly without a failure, where the find must go through a cursor after all. */
bool quick_find(call_t *call, const read_request_t *request, quick_t *quick);
bool quick_next(quick_t *quick, const bson_t **doc);

#endif
