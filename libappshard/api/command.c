/* Runs a routed raw command's handler, and gives its result the form that the driver would. */
#include "api/command.h"

#include "api/call_end.h"
#include "api/command_handlers.h"
#include "api/command_routing.h"
#include "api/write_execute.h"
#include "read/read.h"
#include "server/call_options.h"
#include "server/time_limit.h"

/* Acts on the fields of the command that are for the driver, and not for the server. */
static status_t take_driver_fields(call_t *call, const bson_t *whole_command)
{
    if (doc_has(whole_command, "lsid") || doc_has(whole_command, "txnNumber")) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "a command with its own lsid cannot be spread over collections; use "
                              "mongoc_client_session_append()");
    }
    TRY(router_check_config(call));
    return call_take_options(call, whole_command);
}

static status_t run_handler(call_t *call, const command_handler_t *handler, const bson_t *command,
                            const bson_t **reply)
{
    retry_t retry = {0};

    for (;;) {
        const status_t status = handler->run(call, command, reply);
        if (!status || handler->restart != RESTART_WHOLE_COMMAND) {
            return status;
        }
        TRY(read_restart_after(call, &retry, status, NULL));
    }
}

static status_t run_within_time_limit(call_t *call, const command_handler_t *handler,
                                      const bson_t *command, const bson_t **reply)
{
    /* In a getMore the field is no limit, but the time to wait for more documents. */
    if (strcmp(handler->name, "getMore") != 0) {
        time_limit_start(call, command);
    }
    const status_t status = run_handler(call, handler, command, reply);
    return status_or_timeout(call, status);
}

/* Under the first error API, the driver puts a server's error in the collection domain for a write,
 * but in the query domain for a command. */
static status_t as_command_failure(call_t *call, status_t failure)
{
    if (failure->error.domain != MONGOC_ERROR_COLLECTION || !status_is_from_server(failure)) {
        return failure;
    }
    bson_error_t error = failure->error;
    error.domain = MONGOC_ERROR_QUERY;
    return status_from_error(call, &error, failure->reply);
}

/* A refusal or a single write error has no reply of a command, so it is given one. An error of the
 * driver's own gets none, as it would get none from the driver. */
static const bson_t *failure_reply(arena_t *arena, status_t failure)
{
    const bool has_code = status_is_ours(failure) || status_is_from_server(failure);
    if (doc_has(failure->reply, "ok") || !has_code) {
        return failure->reply;
    }
    bson_t *reply = DOC(arena, "ok", BCON_DOUBLE(0), "errmsg", BCON_UTF8(failure->error.message),
                        "code", BCON_INT32((int32_t)failure->error.code));
    doc_append_except(reply, failure->reply, NAMES("index", "errmsg", "code"));
    return reply;
}

/* Any of the call's commands may have had the write concern error, and not just the last. */
static const bson_t *with_concern_error(call_t *call, const bson_t *reply)
{
    const concern_error_t *concern = &call->concern_error;
    if (!concern->error) {
        return reply;
    }
    bson_t *with_error = doc_except(&call->arena, reply, NAMES("writeConcernError", "errorLabels"));
    BSON_APPEND_DOCUMENT(with_error, "writeConcernError", concern->error);
    doc_append_only(with_error, concern->labels, NAMES("errorLabels"));
    return with_error;
}

static const bson_t *with_times(call_t *call, const bson_t *reply)
{
    if (bson_empty(call->times.fields) || !doc_has(reply, "ok")) {
        return reply;
    }
    bson_t *timed = doc_except(&call->arena, reply, NAMES("$clusterTime", "operationTime"));
    bson_concat(timed, call->times.fields);
    return timed;
}

/* The driver words this error in its own way for a command. */
static status_t concern_failure(call_t *call)
{
    const status_t failure = status_or_concern_error(call, STATUS_OK);
    if (!failure) {
        return STATUS_OK;
    }
    return status_as_driver(
        call, failure->error.domain, failure->error.code,
        arena_printf(&call->arena, "Write Concern error: %s", failure->error.message));
}

/* The driver reads no reply to an unacknowledged command, unless the write concern stands in the
 * command itself, where it does not look. A failure of the driver or the library is still told. */
static bool gets_no_reply(const call_t *call, const command_t *command, status_t status)
{
    const bool is_servers_answer = !status || status_is_from_server(status);
    return call->kind == CALL_WRITE && !write_is_acknowledged(call) &&
           !doc_has(command->body, "writeConcern") && is_servers_answer;
}

static target_t command_target(const command_t *command)
{
    const char *collection = command_collection(command->body);
    if (!collection) {
        return target_of_database(command->router, command->client, command->database);
    }
    return target_resolve(command->router, command->client, command->database, collection);
}

static bool run_with_concerns(const command_t *command, concerns_t concerns, bson_t *reply,
                              bson_error_t *error)
{
    /* The handler decides the kind of the call, so these values cannot be in the call's arena. */
    arena_t arena = {0};
    bson_t *whole_command = doc_except(&arena, command->body, NAMES("$db"));
    doc_append_all(whole_command, command->opts);
    const bson_t *for_server = options_for_server(&arena, whole_command);
    const target_t target = command_target(command);
    const command_handler_t *handler = command_handler_for(&arena, &target, for_server);

    call_t call;
    call_start(&call, &target, handler->kind, concerns);
    call.times.fields = arena_doc(&call.call_arena);
    const bson_t *answer = NULL;
    status_t status = take_driver_fields(&call, whole_command);
    if (!status) {
        status = run_within_time_limit(&call, handler, for_server, &answer);
    }
    if (gets_no_reply(&call, command, status)) {
        status = STATUS_OK;
        answer = arena_doc(&call.arena);
    } else if (status) {
        answer = failure_reply(&call.arena, status);
        status = as_command_failure(&call, status);
    } else {
        answer = with_concern_error(&call, answer);
    }
    /* Only the driver's write functions fail for a write concern error. */
    if (!status && HAS_FLAG(command->mode, COMMAND_WRITES)) {
        status = concern_failure(&call);
    }
    const bool succeeded = call_conclude(&call, status, with_times(&call, answer), reply, error);
    target_release(&target);
    arena_free(&arena);
    return succeeded;
}

bool command_run(const command_t *command, bson_t *reply, bson_error_t *error)
{
    /* A NULL concern would stand for the client's, so one that must not apply is an empty one. */
    mongoc_read_prefs_t *primary = mongoc_read_prefs_new(MONGOC_READ_PRIMARY);
    mongoc_read_concern_t *no_read_concern = mongoc_read_concern_new();
    mongoc_write_concern_t *no_write_concern = mongoc_write_concern_new();
    concerns_t concerns = {primary, no_read_concern, no_write_concern};
    if (HAS_FLAG(command->mode, COMMAND_READS)) {
        concerns.read_concern = command->concerns.read_concern;
    }
    if (HAS_FLAG(command->mode, COMMAND_WRITES)) {
        concerns.write_concern = command->concerns.write_concern;
    } else if (command->concerns.read_prefs) {
        concerns.read_prefs = command->concerns.read_prefs;
    }
    const bool succeeded = run_with_concerns(command, concerns, reply, error);
    mongoc_write_concern_destroy(no_write_concern);
    mongoc_read_concern_destroy(no_read_concern);
    mongoc_read_prefs_destroy(primary);
    return succeeded;
}
