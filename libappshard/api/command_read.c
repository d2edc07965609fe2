/* Answers the raw commands that read, with the reply that one collection would give. */
#include "api/command_read.h"

#include "api/command_cursor.h"
#include "api/command_parse.h"
#include "read/count_distinct.h"
#include "read/read.h"
#include "server/commands.h"

static status_t send_request(call_t *call, const read_request_t *request, const bson_t **reply)
{
    const operation_t *op = request->op;
    const bson_t *command = read_request_command(&call->arena, request);
    if (op->kind == OP_AGGREGATE && doc_mentions(op->body, NAMES("$out", "$merge"))) {
        return run_write_command(call, command, reply);
    }
    return run_read_command(call, command, reply);
}

static status_t send_as_one_command(call_t *call, const operation_t *op, read_t *read,
                                    const bson_t **reply)
{
    TRY(read_prepare(call, op, REQUEST_ONE_COMMAND, read));
    read_request_t *request = &read->request;
    /* The library does not see the later batches, so it cannot check them for an index's nulls. */
    if (request->may_be_index_only) {
        read_request_avoid_index_only(&call->arena, request);
    }
    TRY(send_request(call, request, reply));
    TRY(catalog_confirm(call, &read->joins, false));
    const char *first = request->collections.names.items[0];
    *reply = command_track_cursor(call, *reply, first[0] != '\0' ? first : "$cmd.aggregate");
    return STATUS_OK;
}

/* A change stream and a tailable cursor have no end, and explain, $out and $merge give no
 * documents. */
static bool gives_documents_to_an_end(const call_t *call, const operation_t *op)
{
    if (op->kind == OP_FIND) {
        return !doc_flag(op->opts, "tailable") && !doc_flag(op->opts, "awaitData");
    }
    return doc_value(op->opts, "cursor").value_type == BSON_TYPE_DOCUMENT &&
           !doc_has(op->opts, "explain") && !doc_mentions(op->body, NAMES("$out", "$merge")) &&
           !read_is_change_stream(&call->target, op->body);
}

status_t command_find_or_aggregate(call_t *call, const bson_t *command, const bson_t **reply)
{
    parsed_command_t parsed;
    TRY(command_parse_or_fail(call, command, &parsed));
    if (gives_documents_to_an_end(call, &parsed.ops.items[0])) {
        return command_open_cursor(call, &parsed.ops.items[0], reply);
    }
    retry_t retry = {0};
    for (;;) {
        read_t read = {0};
        const status_t status = send_as_one_command(call, &parsed.ops.items[0], &read, reply);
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
