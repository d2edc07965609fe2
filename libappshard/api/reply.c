/* Builds replies and errors from a write's result. Nothing here does I/O. */
#include "api/reply.h"

#include "base/invariant.h"

#define DRIVER_GIVES_ERROR_REPLIES MONGOC_CHECK_VERSION(1, 24, 0)

static void append_update_counts(bson_t *reply, const write_result_t *result)
{
    BSON_APPEND_INT32(reply, "modifiedCount", (int32_t)result->modified);
    BSON_APPEND_INT32(reply, "matchedCount", (int32_t)result->matched);
    BSON_APPEND_INT32(reply, "upsertedCount", (int32_t)result->upserted.count);
    bson_iter_t id;
    if (doc_find(result->upserted.doc, "0._id", &id)) {
        bson_append_iter(reply, "upsertedId", -1, &id);
    }
}

static void append_legacy_counts(bson_t *reply, const write_result_t *result)
{
    BSON_APPEND_INT32(reply, "nInserted", (int32_t)result->inserted);
    BSON_APPEND_INT32(reply, "nMatched", (int32_t)result->matched);
    BSON_APPEND_INT32(reply, "nModified", (int32_t)result->modified);
    BSON_APPEND_INT32(reply, "nRemoved", (int32_t)result->removed);
    BSON_APPEND_INT32(reply, "nUpserted", (int32_t)result->upserted.count);
    if (result->upserted.count > 0) {
        BSON_APPEND_ARRAY(reply, "upserted", result->upserted.doc);
    }
}

static void append_counts(bson_t *reply, const write_result_t *result, reply_form_t form)
{
    switch (form) {
    case REPLY_INSERT:
        BSON_APPEND_INT32(reply, "insertedCount", (int32_t)result->inserted);
        break;
    case REPLY_UPDATE:
        append_update_counts(reply, result);
        break;
    case REPLY_DELETE:
        BSON_APPEND_INT32(reply, "deletedCount", (int32_t)result->removed);
        break;
    case REPLY_LEGACY:
    case REPLY_BULK:
        append_legacy_counts(reply, result);
        break;
    }
}

const bson_t *reply_of_driver(call_t *call, const write_result_t *result, status_t status,
                              reply_form_t form)
{
    const concern_error_t *concern = &call->concern_error;
    bson_t *reply = arena_doc(&call->arena);
    append_counts(reply, result, form);
    if (result->write_errors.count > 0 || form == REPLY_LEGACY || form == REPLY_BULK) {
        BSON_APPEND_ARRAY(reply, "writeErrors", result->write_errors.doc);
    }
    if (concern->error) {
        BCON_APPEND(reply, "writeConcernErrors", "[", BCON_DOCUMENT(concern->error), "]");
    }
    /* Only the reply of a whole command has `ok`, which a write error lacks. */
    if (DRIVER_GIVES_ERROR_REPLIES && status && doc_has(status->reply, "ok")) {
        BCON_APPEND(reply, "errorReplies", "[", BCON_DOCUMENT(status->reply), "]");
    }
    const bool failure_has_labels = status && doc_has(status->reply, "errorLabels");
    doc_append_only(reply, failure_has_labels ? status->reply : concern->labels,
                    NAMES("errorLabels"));
    return reply;
}

const bson_t *reply_of_command(arena_t *arena, const write_result_t *result, operation_kind_t kind)
{
    bson_t *reply = arena_doc(arena);
    doc_append_count(reply, "n",
                     result->inserted + result->matched + result->removed + result->upserted.count);
    if (result->upserted.count > 0) {
        BSON_APPEND_ARRAY(reply, "upserted", result->upserted.doc);
    }
    if (result->write_errors.count > 0) {
        BSON_APPEND_ARRAY(reply, "writeErrors", result->write_errors.doc);
    }
    if (kind == OP_UPDATE) {
        doc_append_count(reply, "nModified", result->modified);
    }
    BSON_APPEND_DOUBLE(reply, "ok", 1);
    return reply;
}

static const char *string_or_empty(const bson_t *doc, const char *path)
{
    const char *text = doc_string(doc, path);
    return text ? text : "";
}

/* Several of the server's errors are joined in the driver's manner. A refusal stands alone. */
static const char *write_errors_message(arena_t *arena, const write_result_t *result)
{
    const list_t *errors = &result->write_errors;
    const char *first = string_or_empty(errors->doc, "0.errmsg");
    if (errors->count == 1 || result->error_domain == APPSHARD_ERROR_DOMAIN) {
        return first;
    }
    return arena_printf(arena, "Multiple write errors: \"%s\", \"%s\"%s", first,
                        string_or_empty(errors->doc, "1.errmsg"), errors->count > 2 ? ", ..." : "");
}

/* Under the first error API, the domain of a write error depends on the driver's function. */
static uint32_t write_errors_domain(const write_result_t *result, reply_form_t form)
{
    const uint32_t domain = result->error_domain;
    if (domain == APPSHARD_ERROR_DOMAIN || domain == MONGOC_ERROR_SERVER) {
        return domain;
    }
    return form == REPLY_BULK ? MONGOC_ERROR_COMMAND : MONGOC_ERROR_COLLECTION;
}

status_t reply_write_errors_failure(call_t *call, const write_result_t *result, reply_form_t form)
{
    INVARIANT(result->write_errors.count > 0);
    return status_as_driver(call, write_errors_domain(result, form),
                            (uint32_t)doc_int(result->write_errors.doc, "0.code"),
                            write_errors_message(&call->arena, result));
}
