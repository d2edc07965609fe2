#include "api/command_write.h"

#include "api/command_parse.h"
#include "api/reply.h"

static bool run(call_t *call, const bson_t *command, operation_kind_t *kind,
                write_result_t *outcome)
{
    parsed_command_t parsed;
    if (!command_parse_or_fail(call, command, &parsed)) {
        return false;
    }
    *kind = parsed.ops.items[0].kind;
    const write_t write = {.ops = parsed.ops.items,
                           .count = parsed.ops.count,
                           .ordered = parsed.ordered,
                           .opts = parsed.opts};
    return write_run(call, &write, outcome);
}

bool command_write(call_t *call, const bson_t *command, const bson_t **reply)
{
    operation_kind_t kind;
    write_result_t outcome;
    if (!run(call, command, &kind, &outcome)) {
        return false;
    }
    *reply = command_reply_of(call, kind, &outcome);
    return !call_failed(call);
}

bool command_find_and_modify(call_t *call, const bson_t *command, const bson_t **reply)
{
    operation_kind_t kind;
    write_result_t outcome = {0};
    if (!run(call, command, &kind, &outcome)) {
        if (outcome.reply &&
            !call->failure.reply) { /* the log has the change, so its document is due */
            call->failure.reply =
                bson_copy(doc_only(&call->arena, outcome.reply, NAMES("lastErrorObject", "value")));
        }
        return false;
    }
    *reply = doc_except(&call->arena, outcome.reply, NAMES("recoveryToken"));
    return true;
}
