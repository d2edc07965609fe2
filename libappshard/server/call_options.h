/* The options that the driver acts on itself: sessionId, serverId and writeConcern. */
#ifndef APPSHARD_SERVER_CALL_OPTIONS_H
#define APPSHARD_SERVER_CALL_OPTIONS_H

#include "server/status.h"

/* Completes the start of a call with those options, and rejects them where the driver would. Only
 * the function that started the call may use this. */
MUST_CHECK status_t call_take_options(call_t *call, const bson_t *opts);

/* Returns the other options, which are the server's. */
const bson_t *options_for_server(arena_t *arena, const bson_t *opts);

#endif
