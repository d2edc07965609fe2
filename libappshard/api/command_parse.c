/* Parses a raw command, and asks the server what is wrong with one that is malformed. */
#include "api/command_parse.h"

#include "server/commands.h"

/* Has the server parse the command in a way that writes nothing. Explaining a command does that.
 * An insert cannot be explained, but one without documents is safe to send as it is. */
static status_t validate_on_server(call_t *call, const bson_t *command)
{
    if (strcmp(doc_first_key(command), "insert") != 0) {
        const bson_t *explain =
            DOC(&call->arena, "explain", BCON_DOCUMENT(command), "verbosity", "queryPlanner");
        return run_internal_read(call, call->target.database, explain, NULL);
    }
    if (!doc_has(command, "documents.0")) {
        return run_write_command(call, command, NULL);
    }
    return STATUS_OK;
}

status_t command_parse_or_fail(call_t *call, const bson_t *command, parsed_command_t *parsed)
{
    if (command_parse(&call->arena, command, parsed)) {
        return STATUS_OK;
    }
    TRY(validate_on_server(call, command));
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "a part of this %s command is missing or has the wrong type; see "
                          "MongoDB's reference for it",
                          doc_first_key(command));
}
