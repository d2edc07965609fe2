/* Sends commands. Each reply lives in the call's arena. `reply` may be NULL, and
 * is set after a failure too. A write concern error is noted in the call, and is no failure. All
 * of these keep to the call's time limit. */
#ifndef APPSHARD_SERVER_COMMANDS_H
#define APPSHARD_SERVER_COMMANDS_H

#include "server/handles.h"
#include "server/status.h"

/* Returns a copy of the options, which may be NULL, with the session that the call runs in. A
 * `maxTimeMS` among them becomes the time that is left. */
bson_t *options_with_session(call_t *call, const bson_t *opts);

/* The same for a read, which also goes to the server that the call has chosen, unless a transaction
 * has chosen one. */
const bson_t *read_options(call_t *call, const bson_t *opts);
/* Chooses a server, and gives {serverId} in the call's `call_arena`. */
MUST_CHECK status_t server_select(call_t *call, const mongoc_read_prefs_t *prefs,
                                  const bson_t **server_id);
/* Returns the command, for "admin", that renames a collection within the call's database. */
bson_t *rename_command(call_t *call, const char *name, const char *new_name);

/* What one of the driver's command functions has given back. */
typedef struct {
    bool ok;
    bson_t *reply;
    bson_error_t error;
} response_t;

MUST_CHECK status_t response_status(call_t *call, const response_t *response, const bson_t **reply);
bool response_has_lost_connection(const response_t *response);
/* Whether `maxTimeMS` ran out, in the command itself or while it waited for its write concern. */
bool response_has_timed_out(const response_t *response);

/* ---- On the caller's behalf: in its session or transaction, and under its concerns ---- */

MUST_CHECK status_t run_read_command(call_t *call, const bson_t *command, const bson_t **reply);
/* For a command that takes neither a read concern nor a write concern. */
MUST_CHECK status_t run_command_without_concerns(call_t *call, const bson_t *command,
                                                 const bson_t **reply);
MUST_CHECK status_t run_write_command(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t run_write_command_with(call_t *call, const char *database,
                                           durability_t durability, const bson_t *command,
                                           const bson_t **reply);
/* Waits until all that the primary has applied is that durable. */
MUST_CHECK status_t await_durability(call_t *call, durability_t durability);

/* ---- For the library itself: in no session, and so in no transaction ---- */

MUST_CHECK status_t run_internal_read(call_t *call, const char *database, const bson_t *command,
                                      const bson_t **reply);
MUST_CHECK status_t run_internal_read_on(call_t *call, uint32_t server_id, const char *database,
                                         const bson_t *command, const bson_t **reply);
/* Runs a command that opens a cursor in the call's database, and appends all its documents. */
MUST_CHECK status_t run_internal_cursor(call_t *call, const bson_t *command, docs_t *docs);
/* Reads the server's time of day, in milliseconds since 1970. */
MUST_CHECK status_t server_now(call_t *call, int64_t *milliseconds);
/* Runs a find command in the call's database, and sets `any` if it has a match. */
MUST_CHECK status_t run_internal_find_any(call_t *call, const bson_t *find, bool *any);
MUST_CHECK status_t run_internal_write(call_t *call, durability_t durability, const bson_t *command,
                                       const bson_t **reply);
/* The same for a command that is safe to repeat. The driver does not know that it is, so this
 * function retries it after the errors for which the driver would retry a write of its own. */
MUST_CHECK status_t run_idempotent_write(call_t *call, durability_t durability,
                                         const bson_t *command, const bson_t **reply);
/* Appends the entries that listCollections gives for the filter. */
MUST_CHECK status_t server_list_collections(call_t *call, const bson_t *filter, bool names_only,
                                            docs_t *entries);
/* Sets `entry` to the entry of one collection or view, or to NULL if the name is free. */
MUST_CHECK status_t server_collection_entry(call_t *call, const char *name, const bson_t **entry);
/* Sets `indexes` to the array of all index specifications of one physical collection. */
MUST_CHECK status_t server_list_indexes(call_t *call, const char *name, const bson_t **indexes);
MUST_CHECK status_t collection_has_documents(call_t *call, const char *name, bool *any);

#endif
