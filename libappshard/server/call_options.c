#include "server/call_options.h"

#include "server/driver_quirks.h"

#define DRIVER_OPTIONS NAMES("serverId", "sessionId", "writeConcern")

status_t call_take_options(call_t *call, const bson_t *opts)
{
    if (!doc_has_any(opts, DRIVER_OPTIONS)) {
        return STATUS_OK;
    }
    if (doc_has(opts, "serverId")) {
        call->server_id = doc_only(&call->call_arena, opts, NAMES("serverId"));
    }
    if (doc_has(opts, "sessionId")) {
        call->session = doc_only(&call->call_arena, opts, NAMES("sessionId"));
        TRY(quirk_session_in_transaction(call, call->session, &call->in_callers_transaction));
    }
    if (!doc_has(opts, "writeConcern")) {
        return STATUS_OK;
    }
    if (call->in_callers_transaction) {
        return status_as_driver(call, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                                "Cannot set write concern after starting transaction");
    }
    return quirk_parse_write_concern(call, opts, &call->concerns.write_concern);
}

const bson_t *options_for_server(arena_t *arena, const bson_t *opts)
{
    return doc_except(arena, opts, DRIVER_OPTIONS);
}
