#include "server/write_command.h"

#include "base/clock.h"
#include "server/commands.h"
#include "server/session.h"
#include "server/time_limit.h"

#define RETRYABLE_LABEL "RetryableWriteError"

/* A command that was merely slow gets many times as long, so that little of its work is lost. */
enum { FIRST_LIMIT_MILLISECONDS = 1500, LIMIT_GROWTH = 8 };

typedef struct {
    const write_command_t *write;
    const bson_t *opts;
    int64_t limit; /* In milliseconds; 0 where the command has only the caller's limit. */
} attempt_t;

static response_t send_once(call_t *call, const attempt_t *attempt, bool *has_met_limit)
{
    arena_t *arena = &call->arena;
    const write_command_t *write = attempt->write;
    const bson_t *command = time_limit_apply(call, write->command);
    const int64_t left = time_limit_left(call);
    /* A `maxTimeMS` that has started no clock is left for the server to judge. */
    const bool is_limited =
        attempt->limit > 0 && (left > 0 ? attempt->limit < left : !doc_has(command, "maxTimeMS"));
    bson_t *opts = arena_doc(arena);
    doc_append_all(opts, attempt->opts);
    if (is_limited) {
        command = left > 0 ? doc_except(arena, command, NAMES("maxTimeMS")) : command;
        BSON_APPEND_INT64(opts, "maxTimeMS", attempt->limit);
    }
    mongoc_collection_t *handle =
        driver_collection_with(call, write->database, call_logical(call), write->durability);
    mongoc_write_concern_t *concern =
        mongoc_write_concern_copy(mongoc_collection_get_write_concern(handle));
    if (!mongoc_write_concern_is_default(concern)) {
        (void)mongoc_write_concern_append(concern, opts);
    }
    mongoc_write_concern_destroy(concern);

    const int64_t limit_ends_at = clock_now() + attempt->limit * MICROSECONDS_PER_MILLISECOND / 2;
    response_t response = {.reply = arena_doc(arena)};
    response.ok = mongoc_collection_command_with_opts(handle, command, NULL, opts, response.reply,
                                                      &response.error);
    /* A fail point or a shard's own limit gives the same code, but need not take any time. */
    *has_met_limit = is_limited && clock_passed(limit_ends_at) && response_has_timed_out(&response);
    return response;
}

static response_t send_past_stalled_transactions(call_t *call, attempt_t *attempt)
{
    for (;;) {
        const arena_t mark = call->arena;
        bool has_met_limit;
        const response_t response = send_once(call, attempt, &has_met_limit);
        if (!has_met_limit) {
            return response;
        }
        arena_rewind(&call->arena, &mark);
        if (!sessions_end_stalled(call)) {
            attempt->limit = BSON_MIN(attempt->limit * LIMIT_GROWTH, (int64_t)INT32_MAX);
        }
    }
}

/* This follows the drivers' specification: one retry, whose failure stands unless it found no
 * server or wrote nothing. */
static response_t send_with_one_retry(call_t *call, attempt_t *attempt)
{
    response_t response = send_past_stalled_transactions(call, attempt);
    if (response_has_lost_connection(&response) ||
        mongoc_error_has_label(response.reply, RETRYABLE_LABEL)) {
        const response_t retry = send_past_stalled_transactions(call, attempt);
        const bool has_no_server = !retry.ok && retry.error.domain == MONGOC_ERROR_SERVER_SELECTION;
        if (!has_no_server && !mongoc_error_has_label(retry.reply, "NoWritesPerformed")) {
            response = retry;
        }
    }
    if (response_has_lost_connection(&response)) {
        response.reply = DOC(&call->arena, "errorLabels", "[", RETRYABLE_LABEL, "]");
    }
    return response;
}

static status_t send_as_retryable(call_t *call, attempt_t *attempt, response_t *response)
{
    /* A session's numbers must rise, and one counter for the process does that for all of them. */
    static _Atomic int64_t last_number;
    session_t session;
    TRY(session_start(call, SESSION_FOR_RETRYABLE_WRITE, &session));
    const int64_t number = ++last_number;
    bson_t *opts = DOC(&call->arena, "txnNumber", BCON_INT64(number));
    (void)mongoc_client_session_append(session.driver, opts, NULL);
    attempt->opts = opts;
    *response = send_with_one_retry(call, attempt);
    session_end(&session);
    return STATUS_OK;
}

static bool allows_retryable_writes(const call_t *call)
{
    return mongoc_uri_get_option_as_bool(mongoc_client_get_uri(call->target.client),
                                         MONGOC_URI_RETRYWRITES, true);
}

status_t write_command_run(call_t *call, const write_command_t *write, const bson_t **reply)
{
    if (write->resend == RESEND_NEVER || call_in_transaction(call) ||
        (write->resend == RESEND_AS_RETRYABLE && !allows_retryable_writes(call))) {
        return run_write_command_with(call, write->database, write->durability, write->command,
                                      reply);
    }
    *reply = NULL;
    TRY(time_limit_check(call));
    attempt_t attempt = {.write = write,
                         .limit = write->may_meet_transaction ? FIRST_LIMIT_MILLISECONDS : 0};
    response_t response;
    if (write->resend == RESEND_AS_RETRYABLE) {
        TRY(send_as_retryable(call, &attempt, &response));
    } else {
        attempt.opts = options_with_session(call, NULL);
        response = send_past_stalled_transactions(call, &attempt);
    }
    call_note_times(call, response.reply, true);
    return response_status(call, &response, reply);
}
