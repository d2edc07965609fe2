#include "server/commands.h"

#include "layout/layout.h"
#include "server/retry.h"
#include "server/time_limit.h"

bson_t *options_with_session(call_t *call, const bson_t *opts)
{
    /* The driver's update calls reject a `maxTimeMS`, so options without one do not get one. */
    if (doc_has(opts, "maxTimeMS")) {
        opts = time_limit_apply(call, opts);
    }
    bson_t *all = arena_doc(&call->arena);
    doc_append_all(all, opts);
    if (call->own_transaction) {
        (void)mongoc_client_session_append(call->own_transaction, all, NULL);
    } else if (call->session) {
        bson_concat(all, call->session);
    }
    return all;
}

bson_t *rename_command(call_t *call, const char *name, const char *new_name)
{
    return DOC(&call->arena, "renameCollection", BCON_UTF8(call_namespace(call, name)), "to",
               BCON_UTF8(call_namespace(call, new_name)));
}

const bson_t *read_options(call_t *call, const bson_t *opts)
{
    if (!call->session && !call->own_transaction && !call->server_id) {
        return opts;
    }
    bson_t *all = options_with_session(call, opts);
    if (call->server_id && !call->own_transaction) {
        bson_concat(all, call->server_id);
    }
    return all;
}

/* A write can fail in three places, and each has its own field of the reply. */
static bool any_code_is(const bson_t *reply, bool (*matches)(int64_t code))
{
    bool any = matches(doc_int(reply, "code")) || matches(doc_int(reply, "writeConcernError.code"));
    for (bson_iter_t error = iter_children_at(reply, "writeErrors"); bson_iter_next(&error);) {
        bson_iter_t code = iter_children(&error);
        any = any || (bson_iter_find(&code, "code") && matches(bson_iter_as_int64(&code)));
    }
    return any;
}

static bool is_timeout(int64_t code)
{
    return code == SERVER_MAX_TIME_MS_EXPIRED;
}

bool response_has_timed_out(const response_t *response)
{
    return any_code_is(response->reply, is_timeout);
}

bool response_has_lost_connection(const response_t *response)
{
    return !response->ok && response->error.domain == MONGOC_ERROR_STREAM;
}

status_t response_status(call_t *call, const response_t *response, const bson_t **reply)
{
    if (reply) {
        *reply = response->reply;
    }
    call_note_times(call, response->reply, false);
    if (doc_flag(response->reply, "ok") && doc_has(response->reply, "writeConcernError")) {
        call_note_concern_error(call, doc_child(&call->arena, response->reply, "writeConcernError"),
                                response->reply);
        return STATUS_OK;
    }
    if (!response->ok) {
        return status_from_error(call, &response->error, response->reply);
    }
    return STATUS_OK;
}

/* Gives the command the time that is left, or fails without a reply if none is. An abort must be
 * sent above all when the time is up, so it has no limit. */
static status_t limit_command(call_t *call, const bson_t **command, const bson_t **reply)
{
    if (strcmp(doc_first_key(*command), "abortTransaction") == 0) {
        return STATUS_OK;
    }
    if (reply) {
        *reply = NULL;
    }
    TRY(time_limit_check(call));
    *command = time_limit_apply(call, *command);
    return STATUS_OK;
}

/* A command takes only the database and the concerns from its handle, so any name serves. */
static mongoc_collection_t *command_handle(call_t *call, const char *database,
                                           durability_t durability)
{
    return driver_collection_with(call, database, LAYOUTS_COLLECTION, durability);
}

status_t run_read_command(call_t *call, const bson_t *command, const bson_t **reply)
{
    TRY(limit_command(call, &command, reply));
    /* The driver adds the handle's read concern unless the options have one. A read concern in the
     * command itself would be sent twice, so it moves to the options. */
    const bson_t *opts = doc_only(&call->arena, command, NAMES("readConcern"));
    if (!bson_empty(opts)) {
        command = doc_except(&call->arena, command, NAMES("readConcern"));
    }
    response_t response = {.reply = arena_doc(&call->arena)};
    response.ok = mongoc_collection_read_command_with_opts(
        command_handle(call, call->target.database, DURABILITY_CALLERS), command, NULL,
        read_options(call, opts), response.reply, &response.error);
    return response_status(call, &response, reply);
}

status_t run_command_without_concerns(call_t *call, const bson_t *command, const bson_t **reply)
{
    TRY(limit_command(call, &command, reply));
    response_t response = {.reply = arena_doc(&call->arena)};
    response.ok = mongoc_collection_command_with_opts(
        command_handle(call, call->target.database, DURABILITY_CALLERS), command,
        call->concerns.read_prefs, read_options(call, NULL), response.reply, &response.error);
    return response_status(call, &response, reply);
}

status_t run_write_command_with(call_t *call, const char *database, durability_t durability,
                                const bson_t *command, const bson_t **reply)
{
    TRY(limit_command(call, &command, reply));
    response_t response = {.reply = arena_doc(&call->arena)};
    response.ok = mongoc_collection_write_command_with_opts(
        command_handle(call, database, durability), command, options_with_session(call, NULL),
        response.reply, &response.error);
    call_note_times(call, response.reply, true);
    return response_status(call, &response, reply);
}

status_t run_write_command(call_t *call, const bson_t *command, const bson_t **reply)
{
    return run_write_command_with(call, call->target.database, DURABILITY_CALLERS, command, reply);
}

/* Any write command waits for its write concern, even if it matches nothing. */
status_t await_durability(call_t *call, durability_t durability)
{
    const bson_t *command = DOC(&call->arena, "delete", LAYOUTS_COLLECTION, "deletes", "[", "{",
                                "q", "{", "_id", BCON_NULL, "}", "limit", BCON_INT32(1), "}", "]");
    return run_write_command_with(call, call->target.database, durability, command, NULL);
}

static mongoc_read_prefs_t *internal_read_prefs(const call_t *call)
{
    return mongoc_read_prefs_new(call_needs_primary(call) ? MONGOC_READ_PRIMARY
                                                          : MONGOC_READ_PRIMARY_PREFERRED);
}

static status_t read_internally(call_t *call, const char *database, const bson_t *command,
                                const bson_t *opts, const bson_t **reply)
{
    TRY(limit_command(call, &command, reply));
    mongoc_read_prefs_t *prefs = internal_read_prefs(call);
    mongoc_read_concern_t *servers_default = mongoc_read_concern_new();
    mongoc_collection_t *handle = command_handle(call, database, DURABILITY_CALLERS);
    mongoc_collection_set_read_concern(handle, servers_default);
    response_t response = {.reply = arena_doc(&call->arena)};
    response.ok = mongoc_collection_read_command_with_opts(handle, command, prefs, opts,
                                                           response.reply, &response.error);
    mongoc_read_concern_destroy(servers_default);
    mongoc_read_prefs_destroy(prefs);
    return response_status(call, &response, reply);
}

status_t run_internal_read(call_t *call, const char *database, const bson_t *command,
                           const bson_t **reply)
{
    return read_internally(call, database, command, NULL, reply);
}

status_t run_internal_read_on(call_t *call, uint32_t server_id, const char *database,
                              const bson_t *command, const bson_t **reply)
{
    return read_internally(call, database, command,
                           DOC(&call->arena, "serverId", BCON_INT64(server_id)), reply);
}

status_t server_select(call_t *call, const mongoc_read_prefs_t *prefs, const bson_t **server_id)
{
    bson_error_t error;
    mongoc_server_description_t *server =
        mongoc_client_select_server(call->target.client, false, prefs, &error);
    if (!server) {
        return status_from_error(call, &error, NULL);
    }
    *server_id =
        DOC(&call->call_arena, "serverId", BCON_INT64(mongoc_server_description_id(server)));
    mongoc_server_description_destroy(server);
    return STATUS_OK;
}

static void add_batch(call_t *call, const bson_t *reply, const char *path, docs_t *docs)
{
    docs_add_array(&call->arena, docs, doc_child(&call->arena, reply, path));
}

/* `opts` keep the commands on one server, and in one session. */
static status_t read_all_batches(call_t *call, const bson_t *command, const bson_t *opts,
                                 docs_t *docs)
{
    const char *database = call->target.database;
    const bson_t *reply;
    TRY(read_internally(call, database, command, opts, &reply));
    add_batch(call, reply, "cursor.firstBatch", docs);
    while (doc_int(reply, "cursor.id") != 0) {
        const char *collection = doc_string(reply, "cursor.ns") + strlen(database) + 1;
        const bson_t *more = DOC(&call->arena, "getMore", BCON_INT64(doc_int(reply, "cursor.id")),
                                 "collection", BCON_UTF8(collection));
        /* A getMore takes no `maxTimeMS`. */
        time_limit_suspend(call);
        const status_t status = read_internally(call, database, more, opts, &reply);
        time_limit_resume(call);
        TRY(status);
        add_batch(call, reply, "cursor.nextBatch", docs);
    }
    return STATUS_OK;
}

/* A command for one chosen server is not retried after an election. So it is sent only where the
 * usual one has shown that one batch is not enough. The server times that first cursor out. */
status_t run_internal_cursor(call_t *call, const bson_t *command, docs_t *docs)
{
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    if (doc_int(reply, "cursor.id") == 0) {
        add_batch(call, reply, "cursor.firstBatch", docs);
        return STATUS_OK;
    }
    const bson_t *server_id = NULL;
    mongoc_read_prefs_t *prefs = internal_read_prefs(call);
    status_t status = server_select(call, prefs, &server_id);
    mongoc_read_prefs_destroy(prefs);
    TRY(status);
    bson_t *opts = arena_adopt(&call->arena, bson_copy(server_id));
    bson_error_t error;
    mongoc_client_session_t *session =
        mongoc_client_start_session(call->target.client, NULL, &error);
    status = session && mongoc_client_session_append(session, opts, &error)
                 ? read_all_batches(call, command, opts, docs)
                 : status_from_error(call, &error, NULL);
    mongoc_client_session_destroy(session);
    return status;
}

status_t server_now(call_t *call, int64_t *milliseconds)
{
    const bson_t *hello;
    TRY(run_internal_read(call, "admin", DOC(&call->arena, "hello", BCON_INT32(1)), &hello));
    *milliseconds = doc_value(hello, "localTime").value.v_datetime;
    return STATUS_OK;
}

status_t run_internal_find_any(call_t *call, const bson_t *find, bool *any)
{
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, find, &reply));
    *any = doc_has(reply, "cursor.firstBatch.0");
    return STATUS_OK;
}

static bool write_is_worth_retrying(const response_t *response)
{
    return response_has_lost_connection(response) ||
           any_code_is(response->reply, code_is_retryable);
}

static response_t send_internal_write(call_t *call, durability_t durability, const bson_t *command)
{
    response_t response = {.reply = arena_doc(&call->arena)};
    response.ok = mongoc_collection_write_command_with_opts(
        command_handle(call, call->target.database, durability), command, NULL, response.reply,
        &response.error);
    return response;
}

status_t run_internal_write(call_t *call, durability_t durability, const bson_t *command,
                            const bson_t **reply)
{
    TRY(limit_command(call, &command, reply));
    const response_t response = send_internal_write(call, durability, command);
    return response_status(call, &response, reply);
}

status_t run_idempotent_write(call_t *call, durability_t durability, const bson_t *command,
                              const bson_t **reply)
{
    retry_t retry = {0};
    response_t response;
    do {
        TRY(limit_command(call, &command, reply));
        response = send_internal_write(call, durability, command);
    } while (write_is_worth_retrying(&response) &&
             retry_allowed(call, &retry, RETRY_IDEMPOTENT_STEP));
    return response_status(call, &response, reply);
}

status_t server_list_collections(call_t *call, const bson_t *filter, bool names_only,
                                 docs_t *entries)
{
    const bson_t *command = DOC(&call->arena, "listCollections", BCON_INT32(1), "filter",
                                BCON_DOCUMENT(filter), "nameOnly", BCON_BOOL(names_only));
    return run_internal_cursor(call, command, entries);
}

status_t server_collection_entry(call_t *call, const char *name, const bson_t **entry)
{
    const bson_t *filter = DOC(&call->arena, "name", BCON_UTF8(name));
    docs_t entries = {0};
    TRY(server_list_collections(call, filter, false, &entries));
    *entry = entries.count > 0 ? entries.items[0] : NULL;
    return STATUS_OK;
}

status_t server_list_indexes(call_t *call, const char *name, const bson_t **indexes)
{
    /* A collection has at most 64 indexes, so all come in the first batch. */
    const bson_t *command = DOC(&call->arena, "listIndexes", BCON_UTF8(name));
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    *indexes = doc_child(&call->arena, reply, "cursor.firstBatch");
    return STATUS_OK;
}

status_t collection_has_documents(call_t *call, const char *name, bool *any)
{
    const bson_t *command = DOC(&call->arena, "find", BCON_UTF8(name), "projection", "{", "_id",
                                BCON_INT32(1), "}", "limit", BCON_INT32(1));
    return run_internal_find_any(call, command, any);
}
