/* The driver calls that reach the server. Replies live in the call's arena. */
#ifndef APPSHARD_SERVER_COMMANDS_H
#define APPSHARD_SERVER_COMMANDS_H

#include "server/call.h"

/* The driver's own objects, even under the preload library. The caller destroys them. */
mongoc_collection_t *driver_open_collection(mongoc_client_t *client, const char *database,
                                            const char *name);
mongoc_database_t *driver_open_database(call_t *call);
mongoc_bulk_operation_t *driver_new_bulk(bool ordered);
mongoc_bulk_operation_t *driver_create_bulk(mongoc_collection_t *collection, const bson_t *opts);

/* A physical collection with the call's concerns. Writes on it are always acknowledged, since
 * the next step depends on what the last one did. */
mongoc_collection_t *driver_collection(call_t *call, const char *name);
/* A copy of the options with the session that the call runs in. */
bson_t *options_with_session(call_t *call, const bson_t *opts);

/* The caller destroys these cursors. server_cursor_next() gives false at the end and on failure. */
mongoc_cursor_t *server_find(call_t *call, const char *name, const bson_t *filter,
                             const bson_t *opts);
mongoc_cursor_t *server_aggregate(call_t *call, const char *name, const bson_t *pipeline,
                                  const bson_t *opts);
bool server_cursor_next(call_t *call, mongoc_cursor_t *cursor, const bson_t **doc);

/* Commands of the caller's: in its session, under its concerns. `reply` may be NULL. A write
 * concern error is noted in the call, and is no failure. */
bool run_read_command(call_t *call, const bson_t *command, const bson_t **reply);
bool run_plain_command(call_t *call, const bson_t *command, const bson_t **reply); /* no concerns */
bool run_write_command(call_t *call, const bson_t *command, const bson_t **reply);
bool run_write_command_on(call_t *call, const char *database, const bson_t *command,
                          const bson_t **reply);

/* Commands of the library's own: in no session, and so in no transaction. */
bool run_internal_command(call_t *call, const char *database, const bson_t *command,
                          const bson_t **reply);
bool run_internal_write(call_t *call, const bson_t *command, const bson_t **reply);
/* The entries of listCollections. */
bool server_list_collections(call_t *call, const bson_t *filter, bool names_only, docs_t *entries);

/* Makes a statement's failure of the first write error in a reply, if it has one. The driver's
 * error, where there is one, tells which error API the client uses. */
bool wire_check_write_errors(call_t *call, const bson_t *reply, const bson_error_t *driver_error);
bool wire_fail_statement(call_t *call, const bson_t *write_error, const bson_error_t *driver_error);

/* Whether this thread is within one of the calls that open a handle of the driver's. */
bool driver_is_opening_handle(void);

#endif
