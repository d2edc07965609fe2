#include "serve/transactions.h"

#include "serve/cursors.h"
#include "serve/held.h"
#include "serve/ledger.h"
#include "serve/replies.h"

typedef struct {
    held_t held;
    link_t link;
    session_id_t session;
    int64_t number;
    bool is_committing;
} transaction_t;

static int64_t number_of(const exchange_t *exchange)
{
    return doc_int(exchange->request->envelope, "txnNumber");
}

static bool has_reached_server(const transaction_t *transaction)
{
    return mongoc_client_session_get_transaction_state(transaction->link.session) ==
           MONGOC_TRANSACTION_IN_PROGRESS;
}

static void free_transaction(transaction_t *transaction)
{
    link_close(&transaction->link);
    bson_free(transaction);
}

/* A commit that may be under way must not meet an abort. */
static void abort_and_free(held_t *held)
{
    transaction_t *transaction = (transaction_t *)held;
    if (!transaction->is_committing) {
        (void)mongoc_client_session_abort_transaction(transaction->link.session, NULL);
    }
    free_transaction(transaction);
}

/* Takes the session's transaction, unless it is older than the number. An older one is ended. */
static transaction_t *take_unless_before(arena_t *arena, const session_id_t *session,
                                         int64_t number)
{
    transaction_t *transaction =
        (transaction_t *)held_take(HELD_TRANSACTION, session_id_text(arena, session));
    if (!transaction || transaction->number >= number) {
        return transaction;
    }
    held_remove(&transaction->held);
    abort_and_free(&transaction->held);
    return NULL;
}

void transactions_end_before(arena_t *arena, const session_id_t *session, int64_t number)
{
    transaction_t *transaction =
        held_count(HELD_TRANSACTION) > 0 ? take_unless_before(arena, session, number) : NULL;
    if (transaction) {
        held_put_back(&transaction->held);
    }
}

static const bson_t *begin(const exchange_t *exchange, transaction_t **begun)
{
    arena_t *arena = exchange->arena;
    const bson_t *concern = doc_child(arena, exchange->request->body, "readConcern");
    const bson_t *failure = held_check_room(exchange, HELD_TRANSACTION);
    if (failure) {
        return failure;
    }
    transaction_t *transaction = bson_malloc(sizeof *transaction);
    *transaction = (transaction_t){{HELD_TRANSACTION, abort_and_free, .never_expires = false},
                                   link_open(),
                                   exchange->session,
                                   number_of(exchange),
                                   false};
    failure = link_join_session(arena, &transaction->link, &exchange->session,
                                doc_value(concern, "afterClusterTime"));
    if (!failure) {
        failure = link_begin_transaction(arena, &transaction->link, transaction->number,
                                         doc_string(concern, "level"));
    }
    if (!failure &&
        !held_add(&transaction->held, session_id_text(arena, &exchange->session), exchange->peer)) {
        failure = reply_error(arena, CODE_INVALID_OPTIONS,
                              "two connections began a transaction in one session");
    }
    if (failure) {
        free_transaction(transaction);
        return failure;
    }
    *begun = transaction;
    return NULL;
}

/* ---- The end of a transaction ---- */

/* Sends a commit or an abort for a transaction that the front does not hold. */
static const bson_t *send_unheld(const exchange_t *exchange, const bson_t *body)
{
    request_t request = *exchange->request;
    request.database = "admin";
    exchange_t on_admin = *exchange;
    on_admin.request = &request;
    bson_t *command = arena_doc(exchange->arena);
    doc_append_all(command, body);
    doc_append_only(command, request.envelope, NAMES("txnNumber", "autocommit"));
    link_t link = link_open();
    const bson_t *reply =
        link_join_session(exchange->arena, &link, &exchange->session, (bson_value_t){0});
    reply = reply ? reply : link_run(&link, &on_admin, command);
    link_close(&link);
    return reply;
}

static const bson_t *no_such_transaction(const exchange_t *exchange)
{
    const bson_t *error =
        reply_error(exchange->arena, CODE_NO_SUCH_TRANSACTION,
                    "the transaction %" PRId64 " has been aborted, or was begun through a front "
                    "that has stopped since",
                    number_of(exchange));
    bson_t *named = doc_except(exchange->arena, error, NAMES("codeName"));
    BSON_APPEND_UTF8(named, "codeName", "NoSuchTransaction");
    return reply_with_label(exchange->arena, named, LABEL_TRANSIENT);
}

static const bson_t *abort_unheld(const exchange_t *exchange)
{
    (void)send_unheld(exchange, DOC(exchange->arena, "abortTransaction", BCON_INT32(1)));
    return no_such_transaction(exchange);
}

/* The driver takes this commit for any statement, and would call its loss transient. The client
 * would then run again what may have been committed. */
static const bson_t *as_reply_to_commit(arena_t *arena, const bson_t *reply)
{
    if (reply_is_unreachable(reply)) {
        return reply_with_label(arena, reply, LABEL_RETRYABLE);
    }
    return doc_int(reply, "code") == CODE_NO_SERVER_FITS
               ? reply_with_label(arena, reply, "UnknownTransactionCommitResult")
               : reply;
}

static const bson_t *commit_noted(const exchange_t *exchange, transaction_t *transaction,
                                  const entry_t *entry)
{
    const int64_t number = number_of(exchange);
    if (!transaction) {
        if (entry->number != number) {
            return abort_unheld(exchange);
        }
        counters.retries++;
        return entry->reply ? entry->reply : send_unheld(exchange, exchange->request->body);
    }
    /* The library may have refused every statement, and the server then knows nothing to commit. */
    if (!has_reached_server(transaction)) {
        ledger_note_reply(entry, number, reply_ok(exchange->arena));
        return reply_ok(exchange->arena);
    }
    const bson_t *failure = ledger_note_begun(exchange, entry, number);
    transaction->is_committing = !failure;
    return failure ? failure : cursors_run(exchange, &transaction->link);
}

static const bson_t *commit(const exchange_t *exchange, transaction_t *transaction)
{
    entry_t entry;
    const bson_t *reply = ledger_open(exchange, &entry);
    if (!reply) {
        reply = as_reply_to_commit(exchange->arena, commit_noted(exchange, transaction, &entry));
        ledger_close(&entry);
    }
    return reply;
}

/* ---- Any request ---- */

static const bson_t *run_unheld(const exchange_t *exchange)
{
    const char *name = exchange->request->name;
    if (strcmp(name, "commitTransaction") == 0) {
        return commit(exchange, NULL);
    }
    return strcmp(name, "abortTransaction") == 0 ? send_unheld(exchange, exchange->request->body)
                                                 : abort_unheld(exchange);
}

/* A transaction stays after a commit of unknown outcome, so that the retry reaches the same mongos.
 */
static const bson_t *run_held(const exchange_t *exchange, transaction_t *transaction)
{
    const bool commits = strcmp(exchange->request->name, "commitTransaction") == 0;
    const bool aborts = strcmp(exchange->request->name, "abortTransaction") == 0;
    const bson_t *reply;
    if (commits) {
        reply = commit(exchange, transaction);
    } else if (aborts && !has_reached_server(transaction)) {
        reply = reply_ok(exchange->arena);
    } else {
        reply = cursors_run(exchange, &transaction->link);
    }
    const bool is_decided = doc_flag(reply, "ok") ? !doc_has(reply, "writeConcernError")
                                                  : mongoc_error_has_label(reply, LABEL_TRANSIENT);
    /* A statement that has lost its connection may be half done, and must never be committed. */
    const bool is_broken = !commits && !transaction->is_committing && reply_is_unreachable(reply);
    /* An overloaded server may turn the first statement away, and the driver then begins again. */
    const bool is_unbegun = doc_flag(exchange->request->envelope, "startTransaction") &&
                            mongoc_error_has_label(reply, "RetryableError");
    if (!aborts && !is_broken && !is_unbegun && !(commits && is_decided)) {
        held_put_back(&transaction->held);
        return reply;
    }
    held_remove(&transaction->held);
    if (is_broken) {
        abort_and_free(&transaction->held);
    } else {
        free_transaction(transaction);
    }
    return reply;
}

const bson_t *transactions_run(const exchange_t *exchange)
{
    arena_t *arena = exchange->arena;
    const bson_t *envelope = exchange->request->envelope;
    if (!doc_has(envelope, "txnNumber") || doc_flag(envelope, "autocommit") ||
        upstream_facts()->is_standalone) {
        return reply_error(
            arena, CODE_INVALID_OPTIONS,
            "a transaction needs a replica set, a txnNumber, and an autocommit that is false");
    }
    const bool begins = doc_flag(envelope, "startTransaction");
    if (!begins && doc_has(exchange->request->body, "readConcern")) {
        return reply_error(arena, CODE_INVALID_OPTIONS,
                           "only the first command in a transaction may have a readConcern");
    }
    transaction_t *transaction = take_unless_before(arena, &exchange->session, number_of(exchange));
    if (transaction && (begins || transaction->number > number_of(exchange))) {
        const int64_t present = transaction->number;
        held_put_back(&transaction->held);
        return reply_error(arena, CODE_TRANSACTION_TOO_OLD,
                           "the session has already begun the transaction %" PRId64, present);
    }
    const bson_t *failure = begins ? begin(exchange, &transaction) : NULL;
    if (failure) {
        return failure;
    }
    return transaction ? run_held(exchange, transaction) : run_unheld(exchange);
}
