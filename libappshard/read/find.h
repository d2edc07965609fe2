/* A request's find, sent to one physical collection. */
#ifndef APPSHARD_READ_FIND_H
#define APPSHARD_READ_FIND_H

#include "plan/read_request.h"
#include "server/cursor.h"
#include "server/status.h"

/* Opens a cursor, which the caller destroys. A `limit` above 0 replaces the request's own. */
server_cursor_t *find_open(call_t *call, const read_request_t *request, const char *name,
                           int64_t limit);

/* Has the server parse the caller's find as it was written, without returning a document. A wrong
 * find that was rewritten as a pipeline would fail with another code, or not at all. This does
 * nothing for a request that is no find. */
MUST_CHECK status_t find_validate(call_t *call, const read_request_t *request);

#endif
