/* The cursors of raw commands: their first batch, getMore and killCursors.
 *
 * A find or a pipeline is read through the library's one cursor, under an id of the library's own.
 * A change stream or a tailable cursor has no end, and stays the server's. */
#ifndef APPSHARD_API_COMMAND_CURSOR_H
#define APPSHARD_API_COMMAND_CURSOR_H

#include "plan/operation.h"
#include "server/status.h"

MUST_CHECK status_t command_open_cursor(call_t *call, const operation_t *op, const bson_t **reply);

/* Takes the server's reply to a command on the physical collection, and returns the caller's.
 *
 * The driver sends getMore to the namespace in the reply, so an open cursor keeps its physical name
 * there. It is also noted in open_cursors.h, for a program that writes its own getMore with the
 * logical name. A finished cursor gets the logical name. */
const bson_t *command_track_cursor(call_t *call, const bson_t *reply, const char *physical);

MUST_CHECK status_t command_get_more(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t command_kill_cursors(call_t *call, const bson_t *command, const bson_t **reply);

#endif
