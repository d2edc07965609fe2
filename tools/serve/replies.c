#include "serve/replies.h"

const bson_t *reply_ok(arena_t *arena)
{
    return DOC(arena, "ok", BCON_DOUBLE(1));
}

const bson_t *reply_error(arena_t *arena, int32_t code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_own(arena, bson_strdupv_printf(format, arguments), bson_free);
    va_end(arguments);
    return DOC(arena, "ok", BCON_DOUBLE(0), "errmsg",
               BCON_UTF8(arena_printf(arena, "appshard: %s", message)), "code", BCON_INT32(code));
}

const bson_t *reply_with_label(arena_t *arena, const bson_t *reply, const char *label)
{
    bson_t *labelled = doc_except(arena, reply, NAMES("errorLabels"));
    if (label) {
        BCON_APPEND(labelled, "errorLabels", "[", BCON_UTF8(label), "]");
    }
    return labelled;
}

/* These codes say that the server is no longer the primary, or is shutting down. A driver would
 * take that to be said of the front. */
static bool is_state_change(int64_t code)
{
    static const int64_t CODES[] = {91, 189, 10107, 11600, 11602, 13435, 13436};
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        if (code == CODES[i]) {
            return true;
        }
    }
    return false;
}

static bson_t *as_unreachable(arena_t *arena, const bson_t *error)
{
    bson_t *reworded = doc_except(arena, error, NAMES("code", "codeName", "topologyVersion"));
    BCON_APPEND(reworded, "code", BCON_INT32(CODE_HOST_UNREACHABLE), "codeName", "HostUnreachable");
    return reworded;
}

static int32_t code_of_driver_error(const bson_error_t *error)
{
    switch (error->domain) {
    case MONGOC_ERROR_STREAM:
        return CODE_HOST_UNREACHABLE;
    case MONGOC_ERROR_SERVER_SELECTION:
        return CODE_NO_SERVER_FITS;
    case MONGOC_ERROR_CLIENT:
        return error->code == MONGOC_ERROR_CLIENT_AUTHENTICATE ? CODE_AUTHENTICATION_FAILED
                                                               : CODE_INTERNAL_ERROR;
    case MONGOC_ERROR_SERVER:
        return (int32_t)error->code;
    default:
        return CODE_BAD_VALUE;
    }
}

const bson_t *reply_from_driver(arena_t *arena, const bson_t *given, const bson_error_t *error)
{
    if (!doc_has(given, "ok")) {
        bson_t *reply = DOC(arena, "ok", BCON_DOUBLE(0), "errmsg", BCON_UTF8(error->message),
                            "code", BCON_INT32(code_of_driver_error(error)));
        doc_append_only(reply, given, NAMES("errorLabels"));
        given = reply;
    }
    if (is_state_change(doc_int(given, "code"))) {
        return as_unreachable(arena, given);
    }
    if (!is_state_change(doc_int(given, "writeConcernError.code"))) {
        return given;
    }
    bson_t *reply = doc_except(arena, given, NAMES("writeConcernError", "topologyVersion"));
    BSON_APPEND_DOCUMENT(reply, "writeConcernError",
                         as_unreachable(arena, doc_child(arena, given, "writeConcernError")));
    return reply;
}

bool reply_is_unreachable(const bson_t *reply)
{
    return doc_int(reply, "code") == CODE_HOST_UNREACHABLE ||
           doc_int(reply, "writeConcernError.code") == CODE_HOST_UNREACHABLE;
}
