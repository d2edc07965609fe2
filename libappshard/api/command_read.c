/* Answers the raw commands that read, with the reply that one collection would give. */
#include "api/command_read.h"

#include "api/command_cursor.h"
#include "api/command_parse.h"
#include "read/count_distinct.h"
#include "read/find.h"
#include "read/read.h"
#include "read/resolve.h"
#include "read/stream.h"
#include "server/commands.h"

enum { MAX_REPLY_BYTES = 16 << 20 };

/* A read of many finds has no single cursor on the server that a getMore could continue. So its
 * whole result must go in the first batch. `reply` is set to NULL if it does not fit there. */
static status_t answer_in_one_batch(call_t *call, const read_t *read, const bson_t **reply)
{
    list_t batch = list_new(&call->arena);
    stream_t *stream = stream_open(call, &read->request, &read->joins);
    for (;;) {
        const bson_t *doc;
        TRY(stream_next(stream, &doc));
        if (!doc) {
            break;
        }
        list_add(&batch, doc);
        if (batch.count > 1 && batch.doc->len > MAX_REPLY_BYTES) {
            stream_close(stream);
            *reply = NULL;
            return STATUS_OK;
        }
    }
    *reply =
        DOC(&call->arena, "cursor", "{", "firstBatch", BCON_ARRAY(batch.doc), "id", BCON_INT64(0),
            "ns", BCON_UTF8(call_namespace(call, call->target.name)), "}", "ok", BCON_DOUBLE(1));
    return STATUS_OK;
}

static status_t send_request(call_t *call, const read_request_t *request, const bson_t **reply)
{
    const operation_t *op = request->op;
    const bson_t *command = read_request_command(&call->arena, request);
    if (op->kind == OP_AGGREGATE && doc_mentions(op->body, NAMES("$out", "$merge"))) {
        return run_write_command(call, command, reply);
    }
    return run_read_command(call, command, reply);
}

/* If the reply answers a fetch whose ids were out of date, this sets `is_stale` and renews the
 * request. */
static status_t check_reply(call_t *call, read_t *read, const bson_t *reply, bool *is_stale)
{
    read_request_t *request = &read->request;
    TRY(catalog_confirm(call, &read->joins, doc_has(reply, "cursor.firstBatch.0")));
    if (!request->collections.fetch) {
        return STATUS_OK;
    }
    docs_t results = {0};
    DOC_EACH (result, doc_child(&call->arena, reply, "cursor.firstBatch")) {
        VEC_PUSH(&call->arena, results, iter_doc(&call->arena, &result));
    }
    return resolve_recheck_request(call, &results, request, is_stale);
}

/* Sends the one command that answers the read. If its answer stands, the caller gets the server's
 * cursor. */
static status_t answer_with_server_cursor(call_t *call, read_t *read, const bson_t **reply,
                                          bool *is_stale)
{
    read_request_t *request = &read->request;
    /* An answer from an index alone must be checked for nulls, and the library does not see the
     * later batches of this cursor. */
    if (request->may_be_index_only) {
        read_request_avoid_index_only(&call->arena, request);
    }
    if (request->strategy == READ_PIPELINE) {
        TRY(find_validate(call, request));
    }
    const char *first = request->collections.names.items[0];
    const char *collection = first[0] != '\0' ? first : "$cmd.aggregate";
    TRY(send_request(call, request, reply));
    const status_t status = check_reply(call, read, *reply, is_stale);
    const int64_t cursor_id = doc_int(*reply, "cursor.id");
    if (!status && !*is_stale) {
        *reply = command_track_cursor(call, *reply, collection);
    } else if (cursor_id != 0) {
        find_kill_cursor(call, collection, cursor_id);
    }
    return status;
}

static status_t read_with(call_t *call, const operation_t *op, request_use_t use, read_t *read,
                          const bson_t **reply)
{
    TRY(read_prepare(call, op, use, read));
    bool is_stale;
    do {
        const read_strategy_t strategy = read->request.strategy;
        if (strategy != READ_FIND && strategy != READ_PIPELINE) {
            return answer_in_one_batch(call, read, reply);
        }
        is_stale = false;
        TRY(answer_with_server_cursor(call, read, reply, &is_stale));
    } while (is_stale);
    return STATUS_OK;
}

static status_t read_once(call_t *call, const operation_t *op, read_t *read, const bson_t **reply)
{
    TRY(read_with(call, op, REQUEST_PLAIN, read, reply));
    if (!*reply && read->request.strategy == READ_IN_PARTS) {
        TRY(read_with(call, op, REQUEST_ONE_COMMAND, read, reply));
    }
    if (!*reply) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "this raw find reads its collections one by one, and its result is "
                              "over 16 MB; use find_with_opts, or a limit");
    }
    return STATUS_OK;
}

status_t command_find_or_aggregate(call_t *call, const bson_t *command, const bson_t **reply)
{
    parsed_command_t parsed;
    TRY(command_parse_or_fail(call, command, &parsed));
    retry_t retry = {0};
    for (;;) {
        read_t read = {0};
        const status_t status = read_once(call, &parsed.ops.items[0], &read, reply);
        if (!status) {
            return STATUS_OK;
        }
        TRY(read_restart_after(call, &retry, status, &read));
    }
}

status_t command_count_or_distinct(call_t *call, const bson_t *command, const bson_t **reply)
{
    parsed_command_t parsed;
    TRY(command_parse_or_fail(call, command, &parsed));
    return count_distinct_run(call, &parsed.ops.items[0], reply);
}
