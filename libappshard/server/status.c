#include "server/status.h"

#define TRANSIENT_LABEL "TransientTransactionError"

bool code_is_retryable(int64_t server_code)
{
    switch (server_code) {
    case SERVER_HOST_UNREACHABLE:
    case SERVER_HOST_NOT_FOUND:
    case SERVER_NETWORK_TIMEOUT:
    case SERVER_SHUTDOWN_IN_PROGRESS:
    case SERVER_PRIMARY_STEPPED_DOWN:
    case SERVER_EXCEEDED_TIME_LIMIT:
    case SERVER_SOCKET_EXCEPTION:
    case SERVER_NOT_WRITABLE_PRIMARY:
    case SERVER_INTERRUPTED_AT_SHUTDOWN:
    case SERVER_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE:
    case SERVER_NOT_PRIMARY_NO_SECONDARY_OK:
    case SERVER_NOT_PRIMARY_OR_SECONDARY:
        return true;
    default:
        return false;
    }
}

failure_kind_t failure_kind_of_code(int64_t server_code)
{
    switch (server_code) {
    case SERVER_COLLECTION_UUID_MISMATCH:
    case SERVER_COMMAND_NOT_SUPPORTED_ON_VIEW:
        return FAILURE_COLLECTION_LOST;
    case SERVER_UNAUTHORIZED:
    case SERVER_ATLAS_ERROR:
        return FAILURE_UNAUTHORIZED;
    case SERVER_NO_SUCH_TRANSACTION:
    case SERVER_INTERRUPTED:
        return FAILURE_TRANSIENT;
    default:
        return code_is_retryable(server_code) ? FAILURE_TRANSIENT : FAILURE_STATEMENT;
    }
}

static bool has_label(const bson_t *reply, const char *label)
{
    return reply && mongoc_error_has_label(reply, label);
}

/* The first error API reports a server's error in the query domain, and the second in the server
 * domain. A write error is in other domains, but its reply has the code. */
static int64_t server_code_of(const bson_error_t *error, const bson_t *reply)
{
    if (doc_has(reply, "code")) {
        return doc_int(reply, "code");
    }
    if (error->domain == MONGOC_ERROR_SERVER || error->domain == MONGOC_ERROR_QUERY) {
        return error->code;
    }
    return 0;
}

static failure_kind_t classify(const bson_error_t *error, int64_t server_code, const bson_t *reply)
{
    if (error->domain == MONGOC_ERROR_SERVER_SELECTION) {
        return FAILURE_UNREACHABLE;
    }
    if (error->domain == MONGOC_ERROR_STREAM || error->domain == MONGOC_ERROR_WRITE_CONCERN) {
        return FAILURE_OUTCOME_UNKNOWN;
    }
    if (server_code == 0) {
        return FAILURE_REFUSED;
    }
    const failure_kind_t kind = failure_kind_of_code(server_code);
    /* Some codes, such as a write conflict, are transient only where the server labels them so. */
    if (kind == FAILURE_STATEMENT && has_label(reply, TRANSIENT_LABEL)) {
        return FAILURE_TRANSIENT;
    }
    return kind;
}

/* A failure belongs to the outermost call, so that a nested call can return it. */
static arena_t *failure_arena(call_t *call)
{
    return &call_root(call)->failures;
}

static failure_t *copy_failure(call_t *call, const failure_t *failure)
{
    failure_t *copy = arena_alloc(failure_arena(call), sizeof *copy);
    *copy = *failure;
    return copy;
}

static const bson_t *keep_reply(call_t *call, const bson_t *reply)
{
    return doc_is_empty(reply) ? NULL : arena_copy(failure_arena(call), reply);
}

/* In a transaction, the driver and the server label these failures of the session's commands. The
 * library also sends commands outside the session, which a plain collection would not need, so
 * their failures must lead to another run as well. */
static bool lacks_transient_label(const call_t *call, const failure_t *failure)
{
    const bool may_pass = failure->kind == FAILURE_UNREACHABLE ||
                          failure->error.domain == MONGOC_ERROR_STREAM ||
                          code_is_retryable(failure->server_code);
    return may_pass && call_in_transaction(call) && !has_label(failure->reply, TRANSIENT_LABEL);
}

static const bson_t *with_transient_label(arena_t *arena, const bson_t *reply)
{
    bson_t *labelled = doc_except(arena, reply, NAMES("errorLabels"));
    BCON_APPEND(labelled, "errorLabels", "[", TRANSIENT_LABEL, "]");
    return labelled;
}

status_t status_from_error(call_t *call, const bson_error_t *error, const bson_t *reply)
{
    const int64_t server_code = server_code_of(error, reply);
    failure_t failure = {.kind = classify(error, server_code, reply),
                         .error = *error,
                         .server_code = server_code,
                         .reply = keep_reply(call, reply)};
    if (lacks_transient_label(call, &failure)) {
        failure.reply = with_transient_label(failure_arena(call), reply);
    }
    return copy_failure(call, &failure);
}

status_t status_refusal(call_t *call, appshard_error_code_t code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    bson_error_t error;
    error_set(&error, code, "%s", message);
    bson_free(message);
    return status_from_error(call, &error, NULL);
}

status_t status_as_driver(call_t *call, uint32_t domain, uint32_t code, const char *message)
{
    bson_error_t error;
    bson_set_error(&error, domain, code, "%s", message);
    return status_from_error(call, &error, NULL);
}

status_t status_overtaken(call_t *call)
{
    failure_t failure = {.kind = FAILURE_OVERTAKEN};
    error_set(&failure.error, APPSHARD_ERROR_LIMIT,
              "other writers kept changing the documents first; try again");
    return copy_failure(call, &failure);
}

status_t status_time_limit_expired(call_t *call, uint32_t domain)
{
    bson_error_t error;
    bson_set_error(&error, domain, SERVER_MAX_TIME_MS_EXPIRED, "operation exceeded time limit");
    const bson_t *reply =
        DOC(&call->arena, "ok", BCON_DOUBLE(0), "errmsg", BCON_UTF8(error.message), "code",
            BCON_INT32(SERVER_MAX_TIME_MS_EXPIRED), "codeName", "MaxTimeMSExpired");
    return status_from_error(call, &error, reply);
}

uint32_t write_error_domain(const bson_error_t *driver_error)
{
    const bool uses_error_api_2 = driver_error && driver_error->domain == MONGOC_ERROR_SERVER;
    return uses_error_api_2 ? MONGOC_ERROR_SERVER : MONGOC_ERROR_COLLECTION;
}

status_t status_from_write_error(call_t *call, const bson_t *write_error,
                                 const bson_error_t *driver_error)
{
    const char *message = doc_string(write_error, "errmsg");
    bson_error_t error;
    bson_set_error(&error, write_error_domain(driver_error), (uint32_t)doc_int(write_error, "code"),
                   "%s", message ? message : "");
    return status_from_error(call, &error, write_error);
}

status_t status_from_write_reply(call_t *call, const bson_t *reply,
                                 const bson_error_t *driver_error)
{
    const bson_t *first = doc_child(&call->arena, reply, "writeErrors.0");
    if (!first) {
        return STATUS_OK;
    }
    return status_from_write_error(call, first, driver_error);
}

status_t status_from_driver_write(call_t *call, bool ok, const bson_t *reply,
                                  const bson_error_t *error)
{
    call_note_concern_error(call, doc_child(&call->arena, reply, "writeConcernErrors.0"), reply);
    TRY(status_from_write_reply(call, reply, error));
    if (ok || error->domain == MONGOC_ERROR_WRITE_CONCERN) {
        return STATUS_OK;
    }
    /* The reply is the driver's summary. Its labels are about the failure, and since libmongoc 1.24
     * it also holds the server's own reply. */
    const bson_t *server_reply = doc_child(&call->arena, reply, "errorReplies.0");
    bson_t *about_failure = doc_except(&call->arena, server_reply, NAMES("errorLabels"));
    doc_append_only(about_failure, reply, NAMES("errorLabels"));
    return status_from_error(call, error, about_failure);
}

status_t status_with_kind(call_t *call, status_t status, failure_kind_t kind)
{
    if (!status) {
        return STATUS_OK;
    }
    failure_t *failure = copy_failure(call, status);
    failure->kind = kind;
    return failure;
}

status_t status_with_reply(call_t *call, status_t status, const bson_t *reply)
{
    if (!status) {
        return STATUS_OK;
    }
    failure_t *failure = copy_failure(call, status);
    failure->reply = keep_reply(call, reply);
    return failure;
}

status_t status_as_write_error(call_t *call, status_t status)
{
    if (!status) {
        return STATUS_OK;
    }
    failure_t *failure = copy_failure(call, status);
    failure->is_write_error = true;
    return failure;
}

status_t status_with_transient_label(call_t *call, status_t status)
{
    if (!status) {
        return STATUS_OK;
    }
    return status_with_reply(call, status, with_transient_label(&call->arena, status->reply));
}

status_t status_without_labels(call_t *call, status_t status)
{
    if (!status || !doc_has(status->reply, "errorLabels")) {
        return status;
    }
    return status_with_reply(call, status,
                             doc_except(&call->arena, status->reply, NAMES("errorLabels")));
}

bool status_is(status_t status, failure_kind_t kind)
{
    return status && status->kind == kind;
}

bool status_has_code(status_t status, int64_t server_code)
{
    return status && status->server_code == server_code;
}

bool status_is_ours(status_t status)
{
    return status && status->error.domain == APPSHARD_ERROR_DOMAIN;
}

bool status_is_from_server(status_t status)
{
    return status && status->server_code != 0;
}

bool status_is_rejection(status_t status)
{
    return status_is(status, FAILURE_STATEMENT) || status_is(status, FAILURE_COLLECTION_LOST);
}

bool status_may_retry_transaction(status_t status)
{
    return status && has_label(status->reply, TRANSIENT_LABEL);
}

bool status_may_retry_commit(status_t status)
{
    return status && has_label(status->reply, "UnknownTransactionCommitResult");
}

const char *status_reason(status_t failure)
{
    const size_t prefix_length = status_is_ours(failure) ? strlen(ERROR_PREFIX) : 0;
    return failure->error.message + prefix_length;
}

status_t status_tolerate(status_t status, int64_t server_code)
{
    return status_has_code(status, server_code) ? STATUS_OK : status;
}

status_t status_tolerate_kind(status_t status, failure_kind_t kind)
{
    return status_is(status, kind) ? STATUS_OK : status;
}
