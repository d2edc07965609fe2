/* Ends a public call. */
#ifndef APPSHARD_API_CALL_END_H
#define APPSHARD_API_CALL_END_H

#include "server/status.h"

/* Counts the failure, if there is one, and finishes the call. The status is invalid afterwards. */
void call_end(call_t *call, status_t status);

/* The same, but it first gives the caller a copy of `answer` and the error. Each of the three
 * pointers may be NULL. Returns whether the call succeeded, as the driver's functions do. */
bool call_conclude(call_t *call, status_t status, const bson_t *answer, bson_t *reply,
                   bson_error_t *error);

/* Returns `status` if that is a failure. Otherwise it returns the call's write concern error as a
 * failure, or STATUS_OK if there is none. */
MUST_CHECK status_t status_or_concern_error(call_t *call, status_t status);

/* Returns the server's error for `maxTimeMS` if the limit has cut the call's work short, and
 * otherwise `status`. Like the server, it aborts the caller's transaction with that error. */
MUST_CHECK status_t status_or_timeout(call_t *call, status_t status);

#endif
