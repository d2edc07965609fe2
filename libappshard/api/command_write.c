/* Runs the raw commands that write, and gives the reply that one collection would. */
#include "api/command_write.h"

#include "api/command_parse.h"
#include "api/reply.h"
#include "write/write.h"

static write_request_t request_of(const parsed_command_t *parsed)
{
    return (write_request_t){.ops = parsed->ops.items,
                             .count = parsed->ops.count,
                             .ordered = parsed->ordered,
                             .opts = parsed->opts};
}

status_t command_write(call_t *call, const bson_t *command, const bson_t **reply)
{
    parsed_command_t parsed;
    TRY(command_parse_or_fail(call, command, &parsed));
    const write_request_t request = request_of(&parsed);
    write_result_t result;
    TRY(write_run(call, &request, &result));
    *reply = reply_of_command(&call->arena, &result, request.ops[0].kind);
    /* Few programs read the write errors of a raw command, and a refusal must not pass unseen. */
    if (result.error_domain == APPSHARD_ERROR_DOMAIN) {
        const status_t refusal = reply_write_errors_failure(call, &result, REPLY_LEGACY);
        return status_with_reply(call, refusal, *reply);
    }
    return STATUS_OK;
}

status_t command_find_and_modify(call_t *call, const bson_t *command, const bson_t **reply)
{
    parsed_command_t parsed;
    TRY(command_parse_or_fail(call, command, &parsed));
    const write_request_t request = request_of(&parsed);
    write_result_t result;
    const status_t status = write_run(call, &request, &result);
    if (!status) {
        *reply = doc_except(&call->arena, result.reply, NAMES("recoveryToken"));
        return STATUS_OK;
    }
    /* A result with a reply means that the log has the change, and only a later step failed. The
     * caller then still gets its document. */
    if (result.reply && !status->reply) {
        const bson_t *change =
            doc_only(&call->arena, result.reply, NAMES("lastErrorObject", "value"));
        return status_with_reply(call, status, change);
    }
    return status;
}
