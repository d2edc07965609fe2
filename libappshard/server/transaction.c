#include "server/transaction.h"

#include "server/driver_quirks.h"
#include "server/handles.h"
#include "server/retry.h"

static void ask_for_snapshot(mongoc_transaction_opt_t *options)
{
    mongoc_read_concern_t *concern = mongoc_read_concern_new();
    mongoc_read_concern_set_level(concern, MONGOC_READ_CONCERN_LEVEL_SNAPSHOT);
    mongoc_transaction_opts_set_read_concern(options, concern);
    mongoc_read_concern_destroy(concern);
}

status_t transaction_begin(call_t *call, const session_t *session, bool in_snapshot)
{
    const arena_t mark = call->arena;
    /* A handle has the call's concerns, with the client's defaults filled in. */
    const mongoc_collection_t *handle = driver_collection(call, call_logical(call));
    mongoc_transaction_opt_t *options = mongoc_transaction_opts_new();
    mongoc_transaction_opts_set_read_prefs(options, mongoc_collection_get_read_prefs(handle));
    mongoc_transaction_opts_set_read_concern(options, mongoc_collection_get_read_concern(handle));
    mongoc_transaction_opts_set_write_concern(options, mongoc_collection_get_write_concern(handle));
    if (in_snapshot) {
        ask_for_snapshot(options);
    }
    bson_error_t error;
    const bool ok = mongoc_client_session_start_transaction(session->driver, options, &error);
    mongoc_transaction_opts_destroy(options);
    arena_rewind(&call->arena, &mark);
    if (!ok) {
        return status_from_error(call, &error, NULL);
    }
    call->own_transaction = session->driver;
    return STATUS_OK;
}

static status_t commit_once(call_t *call, mongoc_client_session_t *session)
{
    bson_t *reply = arena_doc(&call->arena);
    bson_error_t error;
    const bool has_committed = mongoc_client_session_commit_transaction(session, reply, &error);
    call_note_times(call, reply, true);
    if (has_committed) {
        return STATUS_OK;
    }
    if (doc_flag(reply, "ok") && doc_has(reply, "writeConcernError") &&
        doc_int(reply, "writeConcernError.code") != SERVER_INTERRUPTED) {
        call_note_concern_error(call, doc_child(&call->arena, reply, "writeConcernError"), NULL);
        return STATUS_OK;
    }
    return status_from_error(call, &error, reply);
}

status_t transaction_commit(call_t *call)
{
    mongoc_client_session_t *session = call->own_transaction;
    call->own_transaction = NULL;
    retry_t retry = {0};
    for (;;) {
        const status_t status = commit_once(call, session);
        /* Another process may have taken the session for stalled just as the commit began. */
        const bool is_open_question =
            status_may_retry_commit(status) || (status && status->error.code == SERVER_INTERRUPTED);
        if (!is_open_question || status_is(status, FAILURE_UNREACHABLE) ||
            !retry_allowed(call, &retry, RETRY_IDEMPOTENT_STEP)) {
            return status;
        }
    }
}

void transaction_abort(call_t *call, status_t failure)
{
    quirk_end_failed_transaction(call, failure);
    call->own_transaction = NULL;
}

bool transaction_has_begun(const call_t *call)
{
    return call->own_transaction && mongoc_client_session_get_transaction_state(
                                        call->own_transaction) == MONGOC_TRANSACTION_IN_PROGRESS;
}

void transaction_abort_callers(call_t *call, status_t failure)
{
    if (call->in_callers_transaction && failure && !status_is(failure, FAILURE_UNREACHABLE)) {
        status_ignore(quirk_abort_on_server(call));
    }
}
