#include "serve/dispatch.h"

#include "base/clock.h"
#include "serve/cursors.h"
#include "serve/ledger.h"
#include "serve/replies.h"
#include "serve/transactions.h"
#include "serve/writes.h"

enum {
    /* That of MongoDB 7.0. A later one would invite the bulkWrite command. */
    MAX_WIRE_VERSION = 21,
    MAX_WRITE_BATCH_SIZE = 100000,
    SESSION_TIMEOUT_MINUTES = 30
};

/* As a mongos the front gets sessions, transactions and retries from every driver, and is never
 * asked for other members. Before a standalone server it is one too, so that drivers ask for none
 * of those. */
static const bson_t *hello(arena_t *arena, const request_t *request)
{
    static _Atomic int32_t connections;
    const server_facts_t *facts = upstream_facts();
    bson_t *reply = DOC(
        arena, BCON_UTF8(strcmp(request->name, "hello") == 0 ? "isWritablePrimary" : "ismaster"),
        BCON_BOOL(true), "maxBsonObjectSize", BCON_INT32(WIRE_MAX_DOCUMENT_BYTES),
        "maxMessageSizeBytes", BCON_INT32(WIRE_MAX_MESSAGE_BYTES), "maxWriteBatchSize",
        BCON_INT32(MAX_WRITE_BATCH_SIZE), "localTime", BCON_DATE_TIME(clock_wall_milliseconds()),
        "logicalSessionTimeoutMinutes", BCON_INT32(SESSION_TIMEOUT_MINUTES), "connectionId",
        BCON_INT32(++connections), "minWireVersion", BCON_INT32(0), "maxWireVersion",
        BCON_INT32(BSON_MIN(facts->wire_version, (int32_t)MAX_WIRE_VERSION)));
    if (!facts->is_standalone) {
        BSON_APPEND_UTF8(reply, "msg", "isdbgrid");
    }
    if (doc_flag(request->body, "helloOk")) {
        BSON_APPEND_BOOL(reply, "helloOk", true);
    }
    if (doc_has(request->body, "saslSupportedMechs")) {
        BCON_APPEND(reply, "saslSupportedMechs", "[", "SCRAM-SHA-256", "]");
    }
    BSON_APPEND_DOUBLE(reply, "ok", 1);
    return reply;
}

static void end_sessions(arena_t *arena, const request_t *request)
{
    DOC_EACH (element, doc_child(arena, request->body, request->name)) {
        session_id_t session;
        if (session_id_read(iter_doc(arena, &element), &session)) {
            transactions_end_before(arena, &session, INT64_MAX);
            ledger_forget(arena, &session);
        }
    }
}

static const bson_t *run_for_session(exchange_t *exchange)
{
    const request_t *request = exchange->request;
    const bson_t *envelope = request->envelope;
    const bool has_number = doc_has(envelope, "txnNumber");
    if (doc_has(envelope, "lsid")
            ? !session_id_read(doc_child(exchange->arena, envelope, "lsid"), &exchange->session)
            : has_number) {
        return reply_error(exchange->arena, CODE_INVALID_OPTIONS,
                           "the command needs an lsid whose id is a UUID");
    }
    if (has_number && (doc_value(envelope, "txnNumber").value_type != BSON_TYPE_INT64 ||
                       doc_int(envelope, "txnNumber") < 0)) {
        return reply_error(exchange->arena, CODE_BAD_VALUE,
                           "txnNumber must be a long that is not negative");
    }
    if (doc_has_any(envelope, NAMES("autocommit", "startTransaction"))) {
        return transactions_run(exchange);
    }
    if (writes_take(request)) {
        return writes_run(exchange);
    }
    if (has_number) {
        return reply_error(exchange->arena, CODE_INVALID_OPTIONS,
                           "%s is no retryable write, and takes no txnNumber", request->name);
    }
    if (strcmp(request->name, "endSessions") == 0) {
        end_sessions(exchange->arena, request);
    }
    return cursors_run(exchange, NULL);
}

const bson_t *dispatch(arena_t *arena, const request_t *request, peer_t *peer, login_t *login)
{
    if (name_in(request->name, NAMES("hello", "isMaster", "ismaster"))) {
        return hello(arena, request);
    }
    const bson_t *reply = login_answer(arena, login, request);
    if (reply) {
        return reply;
    }
    if (login_is_required() && !login->is_logged_in) {
        return strcmp(request->name, "ping") == 0
                   ? reply_ok(arena)
                   : reply_error(arena, CODE_UNAUTHORIZED, "command %.100s requires authentication",
                                 request->name);
    }
    exchange_t exchange = {arena, request, peer, routing_current(), peer->own_session};
    reply = run_for_session(&exchange);
    routing_release(exchange.routing);
    return reply;
}
