#include "write/transaction.h"

#include "catalog/cache.h"
#include "catalog/cluster_placement.h"
#include "catalog/gate.h"
#include "catalog/restart.h"
#include "read/collect.h"
#include "server/driver_quirks.h"
#include "server/retry.h"

bool transaction_can_start(const call_t *call)
{
    return !call_in_transaction(call) && call->catalog->server.has_transactions;
}

typedef struct {
    transaction_body_t body;
    void *context;
    bool needs_snapshot;
    mongoc_client_session_t *session;
} transaction_t;

/* On one replica set every transaction reads from a snapshot. The shards of a cluster agree on one
 * only under this read concern. */
static void ask_for_snapshot(mongoc_transaction_opt_t *options)
{
    mongoc_read_concern_t *concern = mongoc_read_concern_new();
    mongoc_read_concern_set_level(concern, MONGOC_READ_CONCERN_LEVEL_SNAPSHOT);
    mongoc_transaction_opts_set_read_concern(options, concern);
    mongoc_read_concern_destroy(concern);
}

static status_t begin(call_t *call, const transaction_t *transaction)
{
    const arena_t mark = call->arena;
    /* A handle has the call's concerns, with the client's defaults filled in. */
    const mongoc_collection_t *handle = driver_collection(call, call_logical(call));
    mongoc_transaction_opt_t *options = mongoc_transaction_opts_new();
    mongoc_transaction_opts_set_read_prefs(options, mongoc_collection_get_read_prefs(handle));
    mongoc_transaction_opts_set_read_concern(options, mongoc_collection_get_read_concern(handle));
    mongoc_transaction_opts_set_write_concern(options, mongoc_collection_get_write_concern(handle));
    if (transaction->needs_snapshot && catalog_deployment(call) == DEPLOYMENT_CLUSTER) {
        ask_for_snapshot(options);
    }
    bson_error_t error;
    const bool ok = mongoc_client_session_start_transaction(transaction->session, options, &error);
    mongoc_transaction_opts_destroy(options);
    arena_rewind(&call->arena, &mark);
    if (!ok) {
        return status_from_error(call, &error, NULL);
    }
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
    if (doc_flag(reply, "ok") && doc_has(reply, "writeConcernError")) {
        call_note_concern_error(call, doc_child(&call->arena, reply, "writeConcernError"), NULL);
        return STATUS_OK;
    }
    return status_from_error(call, &error, reply);
}

static status_t commit(call_t *call, mongoc_client_session_t *session)
{
    retry_t retry = {0};
    for (;;) {
        const status_t status = commit_once(call, session);
        if (!status_may_retry_commit(status) || status_is(status, FAILURE_UNREACHABLE) ||
            !retry_allowed(call, &retry, RETRY_IDEMPOTENT_STEP)) {
            return status;
        }
    }
}

static status_t run_once(call_t *call, const transaction_t *transaction, bool *reached_commit)
{
    TRY(begin(call, transaction));
    call->own_transaction = transaction->session;
    status_t status = transaction->body(call, transaction->context);
    /* From here on the transaction's locks hold a switch up. But a switch may have begun before, so
     * the layout is confirmed ahead of the commit. */
    if (!status) {
        status = gate_confirm(call);
    }
    if (status) {
        quirk_end_failed_transaction(call, status);
    }
    call->own_transaction = NULL;
    TRY(status);
    *reached_commit = true;
    return commit(call, transaction->session);
}

/* Returns STATUS_OK if the transaction should run again, and otherwise the failure to report. */
static status_t prepare_retry(call_t *call, retry_t *retry, status_t failure, bool reached_commit)
{
    /* After a broken connection the driver commits again by itself, and only that answer shows. */
    const bool lost_commit = reached_commit && status_has_code(failure, SERVER_NO_SUCH_TRANSACTION);
    retry_cause_t cause = RETRY_TRANSACTION;
    if (status_has_code(failure, SERVER_COLLECTION_UUID_MISMATCH)) {
        /* A collection was dropped. With nothing remembered, the next run makes it again. */
        catalog_invalidate(call->target.state);
        TRY(catalog_refresh(call));
    } else if (!status_may_retry_transaction(failure) || status_is(failure, FAILURE_UNREACHABLE)) {
        return failure;
    } else if (status_is(failure, FAILURE_OUTCOME_UNKNOWN) || lost_commit) {
        cause = RETRY_NETWORK;
    } else if (status_has_code(failure, SERVER_WRITE_CONFLICT)) {
        cause = RETRY_WRITE_CONFLICT;
    }
    if (!retry_allowed(call, retry, cause)) {
        return failure;
    }
    return STATUS_OK;
}

static status_t run_until_committed(call_t *call, const transaction_t *transaction)
{
    retry_t retry = {0};
    for (;;) {
        const arena_t mark = call->arena;
        bool reached_commit = false;
        const status_t status = run_once(call, transaction, &reached_commit);
        if (!status) {
            return STATUS_OK;
        }
        TRY(prepare_retry(call, &retry, status, reached_commit));
        arena_rewind(&call->arena, &mark);
    }
}

/* The transaction ran in a session of its own, so the caller's causally consistent session does not
 * know of it. Any reply moves that session's clock past the commit. */
static void advance_callers_session(call_t *call)
{
    const bson_t *ping = DOC(&call->arena, "ping", BCON_INT32(1));
    (void)mongoc_collection_command_with_opts(driver_collection(call, call_logical(call)), ping,
                                              NULL, call->session, arena_doc(&call->arena), NULL);
}

static status_t run(call_t *call, transaction_t transaction)
{
    if (!transaction_can_start(call)) {
        return transaction.body(call, transaction.context);
    }
    bson_error_t error;
    transaction.session = mongoc_client_start_session(call->target.client, NULL, &error);
    if (!transaction.session) {
        return status_from_error(call, &error, NULL);
    }
    const status_t status = run_until_committed(call, &transaction);
    mongoc_client_session_destroy(transaction.session);
    if (!status && call->session) {
        advance_callers_session(call);
    }
    /* The labels tell how to retry a transaction, and the caller has started none. */
    return status_without_labels(call, status);
}

status_t transaction_run(call_t *call, transaction_body_t body, void *context)
{
    return run(call, (transaction_t){.body = body, .context = context});
}

/* mongos takes its snapshot at the latest time that it has heard of, which may be before a write
 * that another mongos has acknowledged. A reply from each shard that has a part of the log moves
 * its clock past all such writes. The read looks for an id that no document has. */
static status_t advance_mongos_clock(call_t *call)
{
    const arena_t mark = call->arena;
    collection_set_t collections;
    TRY(route_table(call, catalog_log(call), arena_doc(&call->arena), &collections));
    collections.partitions = (partitions_t){0};
    if (!cluster_placement_is_on(call)) {
        collections.names.count = BSON_MIN(collections.names.count, (size_t)1);
    }
    bson_oid_t unused;
    bson_oid_init(&unused, NULL);
    collections.filter = DOC(&call->arena, "_id", BCON_OID(&unused));
    docs_t none = {0};
    TRY(collect_docs(call, &collections, NULL, REQUEST_PLAIN, &none));
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t transaction_run_in_snapshot(call_t *call, transaction_body_t body, void *context)
{
    if (transaction_can_start(call) && catalog_deployment(call) == DEPLOYMENT_CLUSTER) {
        TRY(advance_mongos_clock(call));
    }
    return run(call, (transaction_t){.body = body, .context = context, .needs_snapshot = true});
}

status_t transaction_run_if_possible(call_t *call, transaction_body_t body, void *context)
{
    const status_t status = transaction_run(call, body, context);
    if (!restart_note_arbiter(call, status)) {
        return status;
    }
    TRY(catalog_reopen(call));
    return transaction_run(call, body, context);
}

typedef struct {
    transaction_body_t body;
    void *context;
    bool has_reached_commit;
} trial_t;

static status_t run_trial(call_t *call, void *context)
{
    trial_t *trial = context;
    const status_t status = trial->body(call, trial->context);
    trial->has_reached_commit = !status;
    return status;
}

status_t transaction_try(call_t *call, transaction_body_t body, void *context, bool *has_committed)
{
    trial_t trial = {.body = body, .context = context};
    const status_t status = transaction_run(call, run_trial, &trial);
    *has_committed = !status;
    if (trial.has_reached_commit || status_is(status, FAILURE_UNREACHABLE) ||
        status_is(status, FAILURE_LAYOUT_CHANGED)) {
        return status;
    }
    return STATUS_OK;
}

void transaction_abort_callers(call_t *call, status_t failure)
{
    if (call->in_callers_transaction && failure && !status_is(failure, FAILURE_UNREACHABLE)) {
        status_ignore(quirk_abort_on_server(call));
    }
}
