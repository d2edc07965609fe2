#include "write/transaction.h"

#include "base/clock.h"
#include "catalog/catalog.h"
#include "server/commands.h"

enum {
    RETRY_SECONDS = 120,
    LONGEST_PAUSE_MILLISECONDS = 64,
    MAX_NETWORK_RETRIES = 3,
    COMMIT_TRIES = 3,
    NO_SUCH_TRANSACTION = 251
};

bool can_transact(const call_t *call)
{
    return !call_in_transaction(call) && call->catalog->deployment != DEPLOYMENT_STANDALONE;
}

static bool begin(call_t *call, mongoc_client_session_t *session)
{
    const arena_t mark = call->arena;
    const mongoc_collection_t *concerns = driver_collection(call, call_logical(call));
    mongoc_transaction_opt_t *options = mongoc_transaction_opts_new();
    mongoc_transaction_opts_set_read_prefs(options, mongoc_collection_get_read_prefs(concerns));
    mongoc_transaction_opts_set_read_concern(options, mongoc_collection_get_read_concern(concerns));
    mongoc_transaction_opts_set_write_concern(options,
                                              mongoc_collection_get_write_concern(concerns));
    bson_error_t error;
    const bool ok = mongoc_client_session_start_transaction(session, options, &error);
    mongoc_transaction_opts_destroy(options);
    arena_rewind(&call->arena, &mark);
    return ok || call_fail(call, &error, NULL);
}

static bool commit(call_t *call, mongoc_client_session_t *session)
{
    for (int tries = 1;; tries++) {
        bson_t *reply = arena_doc(&call->arena);
        bson_error_t error;
        if (mongoc_client_session_commit_transaction(session, reply, &error)) {
            return true;
        }
        if (doc_flag(reply, "ok") && doc_has(reply, "writeConcernError")) {
            call_note_concern_error(call, doc_child(&call->arena, reply, "writeConcernError"),
                                    NULL);
            return true;
        }
        if (tries == COMMIT_TRIES || error.domain == MONGOC_ERROR_SERVER_SELECTION ||
            !mongoc_error_has_label(reply, "UnknownTransactionCommitResult")) {
            return call_fail(call, &error, reply);
        }
    }
}

bool transaction_abort_on_server(call_t *call)
{
    const failure_t failure = call_take_failure(call);
    const bool ended =
        run_write_command_on(call, "admin", DOC(&call->arena, "abortTransaction", BCON_INT32(1)),
                             NULL) ||
        call_server_code(call) == NO_SUCH_TRANSACTION;
    call_restore_failure(call, failure);
    return ended;
}

/* The driver logs a warning when it aborts what the server has aborted already, which is the
 * usual case. A commit fails without one, and is safe once the server has confirmed the end. */
static void abandon(call_t *call, mongoc_client_session_t *session)
{
    if (call_server_code(call) != 0 &&
        mongoc_client_session_get_transaction_state(session) == MONGOC_TRANSACTION_IN_PROGRESS) {
        call->own_transaction = session;
        const bool ended = transaction_abort_on_server(call);
        call->own_transaction = NULL;
        if (ended) {
            (void)mongoc_client_session_commit_transaction(session, NULL, NULL);
            return;
        }
    }
    (void)mongoc_client_session_abort_transaction(session, NULL);
}

/* The driver labels even an unreachable server transient, but the caller's timeout has passed. */
static bool is_worth_retrying(call_t *call, int *network_retries)
{
    const failure_t *failure = &call->failure;
    if (call_server_code(call) == SERVER_UUID_MISMATCH) {
        call_clear_failure(call);
        catalog_invalidate(call->target.state);
        return catalog_refresh(call);
    }
    if (!failure->reply || !mongoc_error_has_label(failure->reply, "TransientTransactionError") ||
        failure->error.domain == MONGOC_ERROR_SERVER_SELECTION) {
        return false;
    }
    return failure->error.domain != MONGOC_ERROR_STREAM ||
           (*network_retries)++ < MAX_NETWORK_RETRIES;
}

static bool run(call_t *call, mongoc_client_session_t *session, bool (*body)(call_t *, void *),
                void *context)
{
    const int64_t deadline = clock_after_seconds(RETRY_SECONDS);
    int network_retries = 0;
    for (int64_t pause = 1;; pause = BSON_MIN(pause * 2, LONGEST_PAUSE_MILLISECONDS)) {
        const arena_t mark = call->arena;
        if (!begin(call, session)) {
            return false;
        }
        call->own_transaction = session;
        /* Its locks keep a switch off from here on, but one may have begun. */
        const bool done =
            body(call, context) && (!call->catalog->resharding || catalog_confirm(call));
        call->own_transaction = NULL;
        if (!done) {
            abandon(call, session);
        } else if (commit(call, session)) {
            return true;
        }
        if (!is_worth_retrying(call, &network_retries) || clock_passed(deadline)) {
            return false;
        }
        call_clear_failure(call);
        arena_rewind(&call->arena, &mark);
        /* The clock's low digits keep rivals from colliding again in step. */
        clock_sleep_milliseconds(bson_get_monotonic_time() % (pause + 1));
    }
}

/* Labels tell how to retry a transaction, and the caller has none. */
static void drop_labels(call_t *call)
{
    bson_t *labelled = call->failure.reply;
    if (labelled) {
        call->failure.reply = bson_new();
        doc_append_except(call->failure.reply, labelled, NAMES("errorLabels"));
        bson_destroy(labelled);
    }
}

/* Any reply moves a session's clock to the present, so its next read sees this write too. */
static void advance_callers_session(call_t *call)
{
    bson_t *reply = arena_doc(&call->arena);
    (void)mongoc_collection_command_with_opts(driver_collection(call, call_logical(call)),
                                              DOC(&call->arena, "ping", BCON_INT32(1)), NULL,
                                              call->session, reply, NULL);
}

bool transact(call_t *call, bool (*body)(call_t *call, void *context), void *context)
{
    if (!can_transact(call)) {
        return body(call, context);
    }
    bson_error_t error;
    mongoc_client_session_t *session =
        mongoc_client_start_session(call->target.client, NULL, &error);
    if (!session) {
        return call_fail(call, &error, NULL);
    }
    const bool ok = run(call, session, body, context);
    mongoc_client_session_destroy(session);
    drop_labels(call);
    if (ok && call->session) {
        advance_callers_session(call);
    }
    return ok;
}
