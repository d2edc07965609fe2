/* A find or a pipeline of the caller's, from the operation to the request that answers it. */
#ifndef APPSHARD_READ_READ_H
#define APPSHARD_READ_READ_H

#include "catalog/restart.h"
#include "read/route.h"
#include "read/stream.h"

typedef struct {
    read_request_t request;
    joins_t joins;    /* The other logical collections that the pipeline reads. */
    bool sends_merge; /* The request has a $merge stage, so it must not be sent twice. */
} read_t;

/* Whether the pipeline opens a change stream that the library must rewrite. It may be NULL. */
bool read_is_change_stream(const target_t *target, const bson_t *pipeline);

/* Plans the operation, resolves its collections and builds its request. The call may be on an
 * unlisted collection or a database, if a stage names a logical collection. After a failure `read`
 * is still fit for read_restart_after(). */
MUST_CHECK status_t read_prepare(call_t *call, const operation_t *op, request_use_t use,
                                 read_t *read);
/* The same, and opens the stream of the results. That may already ask for a small answer. */
MUST_CHECK status_t read_open(call_t *call, const operation_t *op, read_t *read, stream_t **stream);

/* This is restart_after() for a read, which also starts again when a purge has dropped one of its
 * collections. `read` may be NULL for a command that has none. */
MUST_CHECK status_t read_restart_after(call_t *call, retry_t *retry, status_t failure,
                                       const read_t *read);

#endif
