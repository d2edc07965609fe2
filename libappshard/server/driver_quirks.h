/* Workarounds that rest on behaviour which the driver or the server does not document. Each has its
 * reason in driver_quirks.c. Check them first when a new driver or server fails the tests. */
#ifndef APPSHARD_SERVER_DRIVER_QUIRKS_H
#define APPSHARD_SERVER_DRIVER_QUIRKS_H

#include "server/commands.h"

/* Driver 1.28 renamed its "hint" functions, and driver 2 has only the new names. */
#if MONGOC_CHECK_VERSION(1, 28, 0)
#define driver_bulk_set_server_id mongoc_bulk_operation_set_server_id
#define driver_bulk_get_server_id mongoc_bulk_operation_get_server_id
#define driver_cursor_set_server_id mongoc_cursor_set_server_id
#define driver_cursor_get_server_id mongoc_cursor_get_server_id
#else
#define driver_bulk_set_server_id mongoc_bulk_operation_set_hint
#define driver_bulk_get_server_id mongoc_bulk_operation_get_hint
#define driver_cursor_set_server_id mongoc_cursor_set_hint
#define driver_cursor_get_server_id mongoc_cursor_get_hint
#endif

/* Finds out whether the session in {sessionId} is in a transaction. It does no I/O. */
MUST_CHECK status_t quirk_session_in_transaction(call_t *call, const bson_t *session,
                                                 bool *in_transaction);

/* Parses the `writeConcern` of the options as the driver would, without I/O. The call owns the
 * result. */
MUST_CHECK status_t quirk_parse_write_concern(call_t *call, const bson_t *opts,
                                              const mongoc_write_concern_t **concern);

/* Whether automatic encryption or decryption is on for the client. It does no I/O. */
bool quirk_client_has_encryption(mongoc_client_t *client);
/* Tells of such a client whether it encrypts, or only decrypts. */
MUST_CHECK status_t quirk_client_encrypts(call_t *call, bool *encrypts);

/* Returns an error of the server's as this client reports it, for status_from_write_error(). */
bson_error_t quirk_sample_server_error(call_t *call);

/* Returns a job's filter, which may be NULL, in a form that the server runs even if no index serves
 * it and `notablescan` is set. */
const bson_t *quirk_scannable(call_t *call, const char *collection, const bson_t *filter);
/* Returns the 16 bytes of the session's id, which may be changed between two of its commands. */
uint8_t *quirk_session_id(mongoc_client_session_t *session);

/* Aborts the transaction that the call is in, without the driver's knowledge. */
MUST_CHECK status_t quirk_abort_on_server(call_t *call);
/* Ends the call's own transaction after `failure`, and never commits it. On a replica set it spares
 * the program's log the driver's warning. */
void quirk_end_failed_transaction(call_t *call, status_t failure);

/* Returns a pipeline stage that fails on the server with `message` in its error, for each document
 * that meets the condition. Without a condition it fails as soon as a read is prepared. */
const bson_t *quirk_failing_stage(arena_t *arena, const bson_t *condition, const char *message);
typedef struct {
    uint32_t seconds; /* These two are the event's time. */
    uint32_t increment;
    bool is_of_whole_collection; /* It is a drop, a rename or the `invalidate` after one. */
} token_facts_t;

/* Reads a resume token. NULL, or one of an unknown form, gives zeros. */
token_facts_t quirk_read_token(const bson_t *token);
/* Returns stages with which a change stream fails at once, with `message` in its error. */
const bson_t *quirk_failed_change_stages(arena_t *arena, const char *message);

/* Returns the update of find-and-modify options, or NULL where they have none. */
const bson_t *quirk_find_and_modify_update(arena_t *arena,
                                           const mongoc_find_and_modify_opts_t *opts);

#if MONGOC_CHECK_VERSION(1, 24, 0)
/* Sets `indexes` to the specifications that the models stand for, as listIndexes shows them on a
 * collection with these options. The index on `_id` is among them. */
MUST_CHECK status_t quirk_read_index_models(call_t *call, mongoc_index_model_t *const *models,
                                            size_t count, const bson_t *collection_options,
                                            const bson_t **indexes);
#endif

#endif
