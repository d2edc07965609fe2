/* The server cursors that raw commands open, and the raw getMore and killCursors commands. */
#ifndef APPSHARD_API_COMMAND_CURSOR_H
#define APPSHARD_API_COMMAND_CURSOR_H

#include "server/status.h"

/* Takes the reply of a command on the physical collection, and returns the reply for the caller.
 *
 * The driver sends getMore to the namespace in the reply, so an open cursor keeps its physical name
 * there. It is also noted in open_cursors.h, for a program that writes its own getMore with the
 * logical name. A finished cursor gets the logical name. */
const bson_t *command_track_cursor(call_t *call, const bson_t *reply, const char *physical);

MUST_CHECK status_t command_get_more(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t command_kill_cursors(call_t *call, const bson_t *command, const bson_t **reply);

#endif
