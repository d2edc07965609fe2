/* The documents of a request, one at a time and in bounded memory. */
#ifndef APPSHARD_READ_STREAM_H
#define APPSHARD_READ_STREAM_H

#include "plan/read_request.h"
#include "server/call.h"

typedef struct stream stream_t;

/* Does no I/O. The stream lives in the call's arena, and is closed with it. */
stream_t *stream_open(call_t *call, const read_request_t *request);
/* False at the end and on failure. The document lasts until the next step. */
bool stream_next(stream_t *stream, const bson_t **doc);
void stream_close(stream_t *stream);
/* After the first document: whether the rest is here already, so that nothing can fail. */
bool stream_has_read_all(const stream_t *stream);

/* The driver's cursor that is being read, or NULL. */
mongoc_cursor_t *stream_cursor(const stream_t *stream);

/* Reads all of a find into the call's arena. */
bool stream_collect(call_t *call, const collection_set_t *collections, const bson_t *opts,
                    bool tagged, docs_t *docs);

/* Lets one collection parse a find as it was written. Rewritten, a wrong one would fail in other
 * words and with other codes, or not at all. */
bool request_parses(call_t *call, const read_request_t *request);

/* Whether any result shows that all which the request reads is there. */
bool request_proves_presence(const call_t *call, const read_request_t *request);

#endif
