/* The caller's `maxTimeMS`, as one limit for all commands and retries of a call.
 *
 * Each command gets the time that is left, and none is sent once that is up. Work that must not be
 * left half done suspends the limit. A nested call has the limit of its outermost call. */
#ifndef APPSHARD_SERVER_TIME_LIMIT_H
#define APPSHARD_SERVER_TIME_LIMIT_H

#include "server/status.h"

/* Starts the clock, if the options have a `maxTimeMS`. An invalid one is left for the server. */
void time_limit_start(call_t *call, const bson_t *opts);

/* Returns the milliseconds that are left, and at least 1. Returns 0 where no limit is in force. */
int64_t time_limit_left(call_t *call);

/* Fails with SERVER_MAX_TIME_MS_EXPIRED if the time is up, and the caller must then give up its
 * work. The call ends with that error, whatever failure the work reports. */
MUST_CHECK status_t time_limit_check(call_t *call);

/* Returns the command or options with the time that is left as their `maxTimeMS`, unless their own
 * is shorter, or with none while the limit is suspended. For a call without a limit it returns
 * `doc` itself, which may be NULL. */
const bson_t *time_limit_apply(call_t *call, const bson_t *doc);

/* These nest. The clock runs on meanwhile, and a suspension may last to the end of the call. */
void time_limit_suspend(call_t *call);
void time_limit_resume(call_t *call);

/* These stop the clock and start it again, for the time that the caller spends between two steps of
 * a cursor. */
void time_limit_pause(call_t *call);
void time_limit_unpause(call_t *call);

#endif
