/* A cursor on one physical collection, in the caller's session and under its concerns.
 *
 * It is usually the driver's own. But a raw command's cursor is read by later commands, which may
 * come through another client or never, so it must not keep an object of the driver's. Such a
 * cursor sends its getMore commands itself. */
#ifndef APPSHARD_SERVER_CURSOR_H
#define APPSHARD_SERVER_CURSOR_H

#include "server/commands.h"

typedef struct server_cursor server_cursor_t;

/* These may leave the I/O to the first step. An aggregate without a name runs on the database. */
server_cursor_t *server_find(call_t *call, const char *name, const bson_t *filter,
                             const bson_t *opts);
server_cursor_t *server_aggregate(call_t *call, const char *name, const bson_t *pipeline,
                                  const bson_t *opts);
/* Sets `doc` to the next document, or to NULL at the end and after a failure. */
MUST_CHECK status_t server_cursor_next(call_t *call, server_cursor_t *cursor, const bson_t **doc);
/* Whether the server has more than it has sent. */
bool server_cursor_is_open(const server_cursor_t *cursor);
/* Returns NULL for NULL, and for a raw command's cursor. */
mongoc_cursor_t *server_cursor_driver(const server_cursor_t *cursor);
/* It takes NULL. Where the call has no client any more, the server must time its cursor out. */
void server_cursor_destroy(server_cursor_t *cursor);
/* Closes a cursor that a command of the call has opened on that collection. */
void server_kill_cursor(call_t *call, const char *collection, int64_t id);
/* Destroys the cursor, and returns the driver's own that it held. */
mongoc_cursor_t *server_cursor_release(server_cursor_t *cursor);

#endif
