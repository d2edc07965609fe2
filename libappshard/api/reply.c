#include "api/reply.h"

static void append_counts(bson_t *reply, const write_result_t *outcome, reply_form_t form)
{
    const int32_t upserted = (int32_t)outcome->upserted.count;
    bson_iter_t id;
    switch (form) {
    case REPLY_INSERT:
        BSON_APPEND_INT32(reply, "insertedCount", (int32_t)outcome->inserted);
        break;
    case REPLY_DELETE:
        BSON_APPEND_INT32(reply, "deletedCount", (int32_t)outcome->removed);
        break;
    case REPLY_UPDATE:
        BCON_APPEND(reply, "modifiedCount", BCON_INT32((int32_t)outcome->modified), "matchedCount",
                    BCON_INT32((int32_t)outcome->matched), "upsertedCount", BCON_INT32(upserted));
        if (doc_find(outcome->upserted.doc, "0._id", &id)) {
            bson_append_iter(reply, "upsertedId", -1, &id);
        }
        break;
    default:
        BCON_APPEND(reply, "nInserted", BCON_INT32((int32_t)outcome->inserted), "nMatched",
                    BCON_INT32((int32_t)outcome->matched), "nModified",
                    BCON_INT32((int32_t)outcome->modified), "nRemoved",
                    BCON_INT32((int32_t)outcome->removed), "nUpserted", BCON_INT32(upserted));
        if (upserted > 0) {
            BSON_APPEND_ARRAY(reply, "upserted", outcome->upserted.doc);
        }
    }
}

static void append_labels(bson_t *reply, const call_t *call)
{
    doc_append_only(reply,
                    doc_has(call->failure.reply, "errorLabels") ? call->failure.reply
                                                                : call->concern_labels,
                    NAMES("errorLabels"));
}

static const char *message_of(const bson_t *error, const char *path)
{
    const char *message = doc_string(error, path);
    return message ? message : "";
}

static void fail_on_write_errors(call_t *call, const write_result_t *outcome, reply_form_t form)
{
    const bson_t *errors = outcome->write_errors.doc;
    const bool ours = outcome->error_domain == APPSHARD_ERROR_DOMAIN;
    const char *message = message_of(errors, "0.errmsg");
    if (outcome->write_errors.count > 1 && !ours) {
        message = arena_printf(&call->arena, "Multiple write errors: \"%s\", \"%s\"%s", message,
                               message_of(errors, "1.errmsg"),
                               outcome->write_errors.count > 2 ? ", ..." : "");
    }
    uint32_t domain = outcome->error_domain;
    if (!ours && domain != MONGOC_ERROR_SERVER) { /* the first error API */
        domain = form == REPLY_BULK ? MONGOC_ERROR_COMMAND : MONGOC_ERROR_COLLECTION;
    }
    call_fail_as_driver(call, domain, (uint32_t)doc_int(errors, "0.code"), message);
}

void fail_on_concern_error(call_t *call)
{
    if (call->concern_error && !call_failed(call)) {
        call_fail_as_driver(call, MONGOC_ERROR_WRITE_CONCERN,
                            (uint32_t)doc_int(call->concern_error, "code"),
                            message_of(call->concern_error, "errmsg"));
    }
}

static bool check_write_concern(call_t *call, const write_t *write, bool acknowledged)
{
    const char *problem = NULL;
    if (!acknowledged) {
        problem = call->session ? "Cannot use client session with unacknowledged writes" : NULL;
        problem = doc_flag(write->opts, "bypassDocumentValidation")
                      ? "Cannot set bypassDocumentValidation for unacknowledged writes"
                      : problem;
        for (size_t i = 0; i < write->count; i++) {
            problem = doc_has(write->ops[i].opts, "arrayFilters.0")
                          ? "Cannot use array filters with unacknowledged writes"
                          : problem;
            problem = doc_has(write->ops[i].opts, "collation.locale")
                          ? "Cannot set collation for unacknowledged writes"
                          : problem;
        }
    }
    if (call->concerns.write_concern &&
        !mongoc_write_concern_is_valid(call->concerns.write_concern)) {
        problem = "The write concern is invalid.";
    }
    return !problem || call_fail_as_driver(call, MONGOC_ERROR_COMMAND,
                                           MONGOC_ERROR_COMMAND_INVALID_ARG, problem);
}

const bson_t *write_and_reply(call_t *call, const write_t *write, reply_form_t form)
{
    const bool acknowledged = call->in_callers_transaction ||
                              mongoc_write_concern_is_acknowledged(call->concerns.write_concern);
    write_result_t outcome = write_result_new(call);
    if (write->count == 0) {
        call_fail_as_driver(call, MONGOC_ERROR_COLLECTION, MONGOC_ERROR_COLLECTION_INSERT_FAILED,
                            "Cannot do an empty insert");
    } else if (check_write_concern(call, write, acknowledged)) {
        (void)write_run(call, write, &outcome);
    }
    bson_t *reply = arena_doc(&call->arena);
    if (acknowledged) {
        append_counts(reply, &outcome, form);
        if (outcome.write_errors.count > 0 || form >= REPLY_LEGACY) {
            BSON_APPEND_ARRAY(reply, "writeErrors", outcome.write_errors.doc);
        }
        if (call->concern_error) {
            BCON_APPEND(reply, "writeConcernErrors", "[", BCON_DOCUMENT(call->concern_error), "]");
        }
        append_labels(reply, call);
    } else if (call_server_code(call) !=
               0) { /* who asks for no answer hears nothing of the server */
        call_clear_failure(call);
    }
    if (outcome.write_errors.count > 0 && !call_failed(call) &&
        (acknowledged || outcome.error_domain == APPSHARD_ERROR_DOMAIN)) {
        fail_on_write_errors(call, &outcome, form);
    }
    if (acknowledged) {
        fail_on_concern_error(call);
    }
    return reply;
}

const bson_t *command_reply_of(call_t *call, operation_kind_t kind, const write_result_t *outcome)
{
    bson_t *reply = arena_doc(&call->arena);
    doc_append_count(reply, "n",
                     outcome->inserted + outcome->matched + outcome->removed +
                         outcome->upserted.count);
    if (outcome->upserted.count > 0) {
        BSON_APPEND_ARRAY(reply, "upserted", outcome->upserted.doc);
    }
    if (outcome->write_errors.count > 0) {
        BSON_APPEND_ARRAY(reply, "writeErrors", outcome->write_errors.doc);
    }
    if (kind == OP_UPDATE) {
        doc_append_count(reply, "nModified", outcome->modified);
    }
    BSON_APPEND_DOUBLE(reply, "ok", 1);
    /* Few programs read the write errors of a raw command, and a refusal must not pass unseen. */
    if (outcome->error_domain == APPSHARD_ERROR_DOMAIN) {
        fail_on_write_errors(call, outcome, REPLY_LEGACY);
        call->failure.reply = bson_copy(reply);
    }
    return reply;
}
