/* The documents that answer a request, one at a time and in bounded memory. There is one variant of
 * stream for each read_strategy_t; see stream_variant.h. */
#ifndef APPSHARD_READ_STREAM_H
#define APPSHARD_READ_STREAM_H

#include "catalog/cache.h"
#include "plan/read_request.h"

typedef struct stream stream_t;

/* These three open a stream, without I/O. It lives in the call's arena, and a rewind past it closes
 * it. `joins` may be NULL.
 *
 * stream_open(), in stream_fetch.c, takes any request. For a fetch it also checks that the ids were
 * not out of date. */
stream_t *stream_open(call_t *call, const read_request_t *request, const joins_t *joins);
/* stream_open_direct(), in stream_parts.c, leaves that check out. */
stream_t *stream_open_direct(call_t *call, const read_request_t *request, const joins_t *joins);
/* stream_open_whole() leaves it out too, and does not take a request in parts. */
stream_t *stream_open_whole(call_t *call, const read_request_t *request, const joins_t *joins);
/* Sets `doc` to the next document, which lasts until the next step; or to NULL at the end and after
 * a failure. The first step may keep values in the call's arena, so the caller must not rewind to a
 * mark from before that step while it reads. */
MUST_CHECK status_t stream_next(stream_t *stream, const bson_t **doc);
/* Frees the stream's cursors early. */
void stream_close(stream_t *stream);

/* After the first document: whether the client has all the rest, so that no later step can fail. */
bool stream_has_read_all(const stream_t *stream);
/* Whether the stream reads its collections with one command after another. */
bool stream_sends_many_finds(const stream_t *stream);
/* Returns the driver's cursor that is being read, or NULL. */
mongoc_cursor_t *stream_cursor(const stream_t *stream);

#endif
