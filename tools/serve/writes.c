#include "serve/writes.h"

#include "serve/ledger.h"
#include "serve/merger.h"
#include "serve/replies.h"
#include "serve/transactions.h"
#include "serve/upstream.h"

bool writes_take(const request_t *request)
{
    return name_in(request->name,
                   NAMES("insert", "update", "delete", "findAndModify", "findandmodify"));
}

/* The library writes in sessions of its own, and its reply has the times that the client's needs.
 */
static const bson_t *run_alone(const exchange_t *exchange, const bson_t *command)
{
    link_t link = link_open();
    const bson_t *reply = link_run(&link, exchange, command);
    link_close(&link);
    return reply;
}

/* ---- An insert that may have been stored in part ---- */

static bool can_be_completed(const exchange_t *exchange)
{
    bool has_ids = strcmp(exchange->request->name, "insert") == 0;
    DOC_EACH (doc, doc_child(exchange->arena, exchange->request->body, "documents")) {
        has_ids = has_ids && doc_has(iter_doc(exchange->arena, &doc), "_id");
    }
    return has_ids;
}

/* Sets `is_stored` if the collection has this very document. Returns a failure's reply, or NULL. */
static const bson_t *look_for(const exchange_t *exchange, const bson_t *doc, bool *is_stored)
{
    arena_t *arena = exchange->arena;
    const bson_value_t id = doc_value(doc, "_id");
    bson_t *equals = arena_doc(arena);
    BSON_APPEND_VALUE(equals, "$eq", &id);
    bson_t *find = arena_doc(arena);
    const bson_value_t collection = doc_value(exchange->request->body, "insert");
    BSON_APPEND_VALUE(find, "find", &collection);
    BCON_APPEND(find, "filter", "{", "_id", BCON_DOCUMENT(equals), "}", "limit", BCON_INT32(1),
                "singleBatch", BCON_BOOL(true));
    const bson_t *reply = run_alone(exchange, find);
    const bson_t *found = doc_child(arena, reply, "cursor.firstBatch.0");
    /* The server moves the id to the front. */
    *is_stored = found && bson_equal(doc_except(arena, found, NAMES("_id")),
                                     doc_except(arena, doc, NAMES("_id")));
    return doc_flag(reply, "ok") ? NULL : reply;
}

static bool comes_earlier(const docs_t *docs, size_t position, arena_t *arena)
{
    const bson_t *id = doc_only(arena, docs->items[position], NAMES("_id"));
    for (size_t i = 0; i < position; i++) {
        bson_t other = BSON_INITIALIZER;
        doc_append_only(&other, docs->items[i], NAMES("_id"));
        const bool is_same = bson_equal(&other, id);
        bson_destroy(&other);
        if (is_same) {
            return true;
        }
    }
    return false;
}

/* Adds the write errors of a part that starts at `first`, but for the duplicates that the earlier
 * attempt has stored itself. Sets `next` to the position after the last error. */
static const bson_t *judge_errors(const exchange_t *exchange, const docs_t *docs,
                                  const bson_t *reply, size_t *next, list_t *errors)
{
    arena_t *arena = exchange->arena;
    const size_t first = *next;
    DOC_EACH (element, doc_child(arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(arena, &element);
        const size_t position = first + (size_t)doc_int(error, "index");
        bool is_stored = false;
        const bson_t *failure = doc_int(error, "code") == CODE_DUPLICATE_KEY
                                    ? look_for(exchange, docs->items[position], &is_stored)
                                    : NULL;
        if (failure) {
            return failure;
        }
        if (!is_stored || comes_earlier(docs, position, arena)) {
            bson_t *moved = DOC(arena, "index", BCON_INT32((int32_t)position));
            doc_append_except(moved, error, NAMES("index"));
            list_add(errors, moved);
        }
        *next = position + 1;
    }
    return NULL;
}

/* An id makes an insert safe to repeat. An ordered one starts anew behind each document that it has
 * stored before. */
static const bson_t *complete_insert(const exchange_t *exchange)
{
    arena_t *arena = exchange->arena;
    const bson_t *body = exchange->request->body;
    const bool is_ordered = doc_is_ordered(body);
    docs_t docs = {0};
    docs_add_array(arena, &docs, doc_child(arena, body, "documents"));
    list_t errors = list_new(arena);
    bson_t *last = arena_doc(arena);
    size_t next = 0;
    for (bool goes_on = true; goes_on;) {
        const arena_t mark = *arena;
        list_t rest = list_new(arena);
        for (size_t i = next; i < docs.count; i++) {
            list_add(&rest, docs.items[i]);
        }
        bson_t *command = doc_except(arena, body, NAMES("documents"));
        BSON_APPEND_ARRAY(command, "documents", rest.doc);
        const bson_t *reply = run_alone(exchange, command);
        const bson_t *failure =
            doc_flag(reply, "ok") ? judge_errors(exchange, &docs, reply, &next, &errors) : reply;
        if (failure) {
            return failure;
        }
        goes_on =
            is_ordered && doc_has(reply, "writeErrors") && errors.count == 0 && next < docs.count;
        bson_reinit(last);
        doc_append_except(last, reply, NAMES("n", "writeErrors"));
        arena_rewind(arena, &mark);
    }
    bson_t *whole = arena_doc(arena);
    doc_append_count(whole, "n",
                     is_ordered && errors.count > 0 ? (int64_t)next - 1
                                                    : (int64_t)docs.count - errors.count);
    if (errors.count > 0) {
        BSON_APPEND_ARRAY(whole, "writeErrors", errors.doc);
    }
    doc_append_all(whole, last);
    return whole;
}

/* ---- On a logical collection ---- */

/* Like a driver, this tries an insert once more after a failover. */
static const bson_t *run_routed(const exchange_t *exchange)
{
    const bson_t *reply = NULL;
    const merge_outcome_t outcome =
        merger_takes(exchange->request) ? merger_insert(exchange, &reply) : MERGE_NOT_STORED;
    if (outcome == MERGE_NOT_STORED) {
        reply = run_alone(exchange, exchange->request->body);
    }
    const bool is_in_doubt =
        outcome == MERGE_IN_DOUBT || (reply_is_unreachable(reply) && can_be_completed(exchange));
    return is_in_doubt ? complete_insert(exchange) : reply;
}

static const bson_t *answer_retry(const exchange_t *exchange, const entry_t *entry)
{
    counters.retries++;
    if (entry->reply && !reply_is_unreachable(entry->reply)) {
        return entry->reply;
    }
    if (can_be_completed(exchange)) {
        return complete_insert(exchange);
    }
    return reply_error(exchange->arena, CODE_INCOMPLETE_HISTORY,
                       "this write may or may not have been applied, because the front %s during "
                       "its first attempt; "
                       "read the documents before you repeat it",
                       entry->reply ? "lost MongoDB" : "was killed");
}

static const bson_t *run_once(const exchange_t *exchange, const entry_t *entry)
{
    const int64_t number = doc_int(exchange->request->envelope, "txnNumber");
    if (number < entry->number) {
        return reply_error(exchange->arena, CODE_TRANSACTION_TOO_OLD,
                           "the session has already used the txnNumber %" PRId64, entry->number);
    }
    const bson_t *failure =
        number == entry->number ? NULL : ledger_note_begun(exchange, entry, number);
    if (failure) {
        return failure;
    }
    const bson_t *reply =
        number == entry->number ? answer_retry(exchange, entry) : run_routed(exchange);
    /* A retry is invited only where it can do more than repeat this error. */
    if (reply_is_unreachable(reply) || doc_has(reply, "errorLabels")) {
        const bool invites = reply_is_unreachable(reply) && can_be_completed(exchange);
        reply = reply_with_label(exchange->arena, reply, invites ? LABEL_RETRYABLE : NULL);
    }
    ledger_note_reply(entry, number, reply);
    return reply;
}

/* ---- On any other ---- */

/* The server knows a retry by itself, since it sees the client's own session and number. The front
 * makes one of its own, because some drivers make none after a write concern error. */
static const bson_t *pass_on(const exchange_t *exchange)
{
    arena_t *arena = exchange->arena;
    const bson_t *envelope = exchange->request->envelope;
    const bson_t *command = exchange->request->body;
    if (doc_has(envelope, "txnNumber")) {
        bson_t *numbered = arena_adopt(arena, bson_copy(command));
        doc_append_only(numbered, envelope, NAMES("txnNumber"));
        command = numbered;
    }
    link_t link = link_open();
    const bson_t *reply = link_join_session(arena, &link, &exchange->session, (bson_value_t){0});
    reply = reply ? reply : link_run(&link, exchange, command);
    if (link.session && doc_has(envelope, "txnNumber") && reply_is_unreachable(reply)) {
        reply = link_run(&link, exchange, command);
    }
    link_close(&link);
    return doc_has(envelope, "txnNumber") && reply_is_unreachable(reply) &&
                   !doc_has(reply, "errorLabels")
               ? reply_with_label(arena, reply, LABEL_RETRYABLE)
               : reply;
}

const bson_t *writes_run(const exchange_t *exchange)
{
    const bson_t *envelope = exchange->request->envelope;
    if (!upstream_routes(exchange)) {
        return pass_on(exchange);
    }
    if (!doc_has(envelope, "txnNumber")) {
        return run_routed(exchange);
    }
    transactions_end_before(exchange->arena, &exchange->session, doc_int(envelope, "txnNumber"));
    entry_t entry;
    const bson_t *reply = ledger_open(exchange, &entry);
    if (!reply) {
        reply = run_once(exchange, &entry);
        ledger_close(&entry);
    }
    return reply;
}
