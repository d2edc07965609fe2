#include "api/command_parse.h"

#include "server/commands.h"

/* Explaining a command makes the server parse it, and writes nothing. */
bool command_parse_or_fail(call_t *call, const bson_t *command, parsed_command_t *parsed)
{
    if (command_parse(&call->arena, command, parsed)) {
        return true;
    }
    const char *name = doc_first_key(command);
    const bool is_empty_insert = strcmp(name, "insert") == 0 && !doc_has(command, "documents.0");
    if (is_empty_insert && !run_write_command(call, command, NULL)) {
        return false;
    }
    if (strcmp(name, "insert") != 0 &&
        !run_internal_command(
            call, call->target.database,
            DOC(&call->arena, "explain", BCON_DOCUMENT(command), "verbosity", "queryPlanner"),
            NULL)) {
        return false;
    }
    return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "a part of this %s command is missing or has the wrong type; see MongoDB's "
                     "reference for it",
                     name);
}
