#include "server/call.h"

#include "server/commands.h"

void call_start(call_t *call, const target_t *target, concerns_t concerns)
{
    *call = (call_t){.target = *target, .concerns = concerns};
}

void call_start_beside(call_t *call, const call_t *outer, const char *database, const char *name)
{
    const target_t target =
        target_resolve(outer->target.router, outer->target.client, database, name);
    call_start(call, &target, outer->concerns);
    call->is_inner = true;
    call->session = outer->session;
    call->server = outer->server;
    call->in_callers_transaction = outer->in_callers_transaction;
}

void call_finish(call_t *call)
{
    if (call_failed(call) && call->target.state && !call->is_inner) {
        counter_add(call->target.state, COUNTER_ERRORS, 1);
    }
    call_clear_failure(call);
    arena_free(&call->arena);
    arena_free(&call->call_arena);
}

static void destroy_read_prefs(void *prefs)
{
    mongoc_read_prefs_destroy(prefs);
}

static void destroy_read_concern(void *concern)
{
    mongoc_read_concern_destroy(concern);
}

static void destroy_write_concern(void *concern)
{
    mongoc_write_concern_destroy(concern);
}

static void release_shard(void *shard)
{
    router_release(shard);
}

static bool reads_by_default(const mongoc_read_prefs_t *prefs, const mongoc_read_concern_t *concern)
{
    return (!prefs || (mongoc_read_prefs_get_mode(prefs) == MONGOC_READ_PRIMARY &&
                       mongoc_read_prefs_is_valid(prefs))) &&
           (!concern || mongoc_read_concern_is_default(concern));
}

static bool reads_as_client(const call_t *call)
{
    const mongoc_client_t *client = call->target.client;
    return reads_by_default(call->concerns.read_prefs, call->concerns.read_concern) &&
           reads_by_default(mongoc_client_get_read_prefs(client),
                            mongoc_client_get_read_concern(client));
}

void call_detach(call_t *call, bool may_write)
{
    arena_t *kept = &call->call_arena;
    target_t *target = &call->target;
    concerns_t *concerns = &call->concerns;
    arena_own(kept, router_retain(target->router), release_shard);
    target->database = arena_strndup(kept, target->database, strlen(target->database));
    target->name = arena_strndup(kept, target->name, strlen(target->name));
    if (!may_write && reads_as_client(call)) {
        *concerns = (concerns_t){0};
        return;
    }
    concerns->read_prefs =
        arena_own(kept, mongoc_read_prefs_copy(concerns->read_prefs), destroy_read_prefs);
    concerns->read_concern =
        arena_own(kept, mongoc_read_concern_copy(concerns->read_concern), destroy_read_concern);
    concerns->write_concern =
        arena_own(kept, mongoc_write_concern_copy(concerns->write_concern), destroy_write_concern);
}

void call_read_for_writing(call_t *call)
{
    mongoc_read_concern_t *local =
        arena_own(&call->call_arena, mongoc_read_concern_new(), destroy_read_concern);
    mongoc_read_concern_set_level(local, MONGOC_READ_CONCERN_LEVEL_LOCAL);
    call->concerns.read_concern = local;
    call->concerns.read_prefs = arena_own(
        &call->call_arena, mongoc_read_prefs_new(MONGOC_READ_PRIMARY), destroy_read_prefs);
}

/* The driver has no way from a session's id back to the session. But it makes a cursor without
 * I/O, and rejects one with a read concern exactly when the session is in a transaction. */
static bool take_session(call_t *call, const bson_t *opts)
{
    call->session = doc_only(&call->call_arena, opts, NAMES("sessionId"));
    const arena_t mark = call->arena;
    bson_t *probe = DOC(&call->arena, "readConcern", "{", "level", "local", "}");
    bson_concat(probe, call->session);
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(
        driver_collection(call, call->target.name), arena_doc(&call->arena), probe, NULL);
    bson_error_t error;
    const bool rejected = mongoc_cursor_error(cursor, &error);
    mongoc_cursor_destroy(cursor);
    arena_rewind(&call->arena, &mark);
    call->in_callers_transaction = rejected && error.domain == MONGOC_ERROR_CURSOR;
    return !rejected || call->in_callers_transaction || call_fail(call, &error, NULL);
}

/* The driver parses a write concern in the options of a bulk operation without I/O too. */
static bool take_write_concern(call_t *call, const bson_t *opts)
{
    if (call->in_callers_transaction) {
        return call_fail_as_driver(call, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                                   "Cannot set write concern after starting transaction");
    }
    const arena_t mark = call->arena;
    mongoc_bulk_operation_t *bulk =
        driver_create_bulk(driver_collection(call, call->target.name),
                           doc_only(&call->arena, opts, NAMES("writeConcern")));
    bson_error_t error;
    const bool valid =
        mongoc_bulk_operation_remove_one_with_opts(bulk, arena_doc(&call->arena), NULL, &error);
    call->concerns.write_concern = arena_own(
        &call->call_arena, mongoc_write_concern_copy(mongoc_bulk_operation_get_write_concern(bulk)),
        destroy_write_concern);
    mongoc_bulk_operation_destroy(bulk);
    arena_rewind(&call->arena, &mark);
    return valid || call_fail_as_driver(call, MONGOC_ERROR_COMMAND,
                                        MONGOC_ERROR_COMMAND_INVALID_ARG, "Invalid writeConcern");
}

bool call_take_options(call_t *call, const bson_t *opts)
{
    if (!doc_has_any(opts, NAMES("serverId", "sessionId", "writeConcern"))) {
        return true;
    }
    if (doc_has(opts, "serverId")) {
        call->server = doc_only(&call->call_arena, opts, NAMES("serverId"));
    }
    return (!doc_has(opts, "sessionId") || take_session(call, opts)) &&
           (!doc_has(opts, "writeConcern") || take_write_concern(call, opts));
}

bool call_check_config(call_t *call)
{
    const bson_error_t *failure = &call->target.router->config.failure;
    return failure->domain == 0 || call_fail(call, failure, NULL);
}

bool call_in_transaction(const call_t *call)
{
    return call->in_callers_transaction || call->own_transaction;
}

const char *call_logical(const call_t *call)
{
    return call->target.state->logical;
}

const char *call_namespace(call_t *call, const char *name)
{
    return arena_printf(&call->arena, "%s.%s", call->target.database, name);
}

bool call_fail(call_t *call, const bson_error_t *error, const bson_t *reply)
{
    const failure_t failure = {*error, doc_is_empty(reply) ? NULL : bson_copy(reply), false, false};
    return call_restore_failure(call, failure);
}

bool call_fail_as_driver(call_t *call, uint32_t domain, uint32_t code, const char *message)
{
    bson_error_t error;
    bson_set_error(&error, domain, code, "%s", message);
    return call_fail(call, &error, NULL);
}

bool call_failed(const call_t *call)
{
    return call->failure.error.domain != 0;
}

void call_clear_failure(call_t *call)
{
    bson_destroy(call->failure.reply);
    call->failure.reply = NULL;
    call->failure.of_statement = false;
    call->failure.of_layout = false;
    call->failure.error.domain = 0;
    call->failure.error.code = 0;
}

failure_t call_take_failure(call_t *call)
{
    const failure_t failure = call->failure;
    call->failure = (failure_t){0};
    return failure;
}

bool call_restore_failure(call_t *call, failure_t failure)
{
    call_clear_failure(call);
    call->failure = failure;
    return false;
}

int64_t call_server_code(const call_t *call)
{
    const bson_error_t *error = &call->failure.error;
    if (doc_has(call->failure.reply, "code")) {
        return doc_int(call->failure.reply, "code");
    }
    return error->domain == MONGOC_ERROR_SERVER || error->domain == MONGOC_ERROR_QUERY ? error->code
                                                                                       : 0;
}

bool call_failed_by_server_state(const call_t *call)
{
    static const int64_t CODES[] = {6,    7,     13,    89,    91,    189,   251,  262,
                                    9001, 10107, 11600, 11601, 11602, 13435, 13436};
    const int64_t code = call_server_code(call);
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        if (code == CODES[i]) {
            return true;
        }
    }
    return false;
}

bool call_tolerate(call_t *call, int64_t code)
{
    if (call_server_code(call) != code) {
        return false;
    }
    call_clear_failure(call);
    return true;
}

void call_note_concern_error(call_t *call, const bson_t *error, const bson_t *reply)
{
    if (error && !call->concern_error) {
        call->concern_error = arena_copy(&call->call_arena, error);
        call->concern_labels = doc_only(&call->call_arena, reply, NAMES("errorLabels"));
    }
}
