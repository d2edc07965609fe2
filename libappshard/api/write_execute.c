/* Gives a write the driver's rules for its write concern. The library's own writes are always
 * acknowledged, so it has to apply the rules for an unacknowledged one itself. */
#include "api/write_execute.h"

#include "api/call_end.h"
#include "server/time_limit.h"
#include "write/write.h"

bool write_is_acknowledged(const call_t *call)
{
    return call->in_callers_transaction ||
           mongoc_write_concern_is_acknowledged(call->concerns.write_concern);
}

/* Returns the driver's message for an option that needs an acknowledgement, or NULL. Of several
 * statements with such an option, the last one is reported. */
static const char *unacknowledged_problem(const call_t *call, const write_request_t *request)
{
    for (size_t i = request->count; i-- > 0;) {
        if (doc_has(request->ops[i].opts, "collation.locale")) {
            return "Cannot set collation for unacknowledged writes";
        }
        if (doc_has(request->ops[i].opts, "arrayFilters.0")) {
            return "Cannot use array filters with unacknowledged writes";
        }
    }
    if (doc_flag(request->opts, "bypassDocumentValidation")) {
        return "Cannot set bypassDocumentValidation for unacknowledged writes";
    }
    return call->session ? "Cannot use client session with unacknowledged writes" : NULL;
}

static const char *write_concern_problem(const call_t *call, const write_request_t *request)
{
    const mongoc_write_concern_t *concern = call->concerns.write_concern;
    if (concern && !mongoc_write_concern_is_valid(concern)) {
        return "The write concern is invalid.";
    }
    return write_is_acknowledged(call) ? NULL : unacknowledged_problem(call, request);
}

static status_t check_and_write(call_t *call, const write_request_t *request,
                                write_result_t *result)
{
    if (request->count == 0) {
        return status_as_driver(call, MONGOC_ERROR_COLLECTION,
                                MONGOC_ERROR_COLLECTION_INSERT_FAILED, "Cannot do an empty insert");
    }
    const char *problem = write_concern_problem(call, request);
    if (problem) {
        return status_as_driver(call, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                                problem);
    }
    time_limit_start(call, request->opts);
    const status_t status = write_run(call, request, result);
    return status_or_timeout(call, status);
}

/* A caller that asks for no acknowledgement would get no error of the server's from the driver, so
 * it gets none here. It does get the errors of the driver and of the library. */
static status_t unacknowledged_status(call_t *call, status_t status, const write_result_t *result,
                                      reply_form_t form)
{
    if (status && !status_is_from_server(status)) {
        return status;
    }
    if (result->write_errors.count > 0 && result->error_domain == APPSHARD_ERROR_DOMAIN) {
        return reply_write_errors_failure(call, result, form);
    }
    return STATUS_OK;
}

status_t write_execute(call_t *call, const write_request_t *request, reply_form_t form,
                       const bson_t **reply)
{
    write_result_t result = write_result_new(call);
    const status_t status = check_and_write(call, request, &result);
    if (!write_is_acknowledged(call)) {
        *reply = arena_doc(&call->arena);
        return unacknowledged_status(call, status, &result, form);
    }
    *reply = reply_of_driver(call, &result, status, form);
    if (!status && result.write_errors.count > 0) {
        return reply_write_errors_failure(call, &result, form);
    }
    return status_or_concern_error(call, status);
}
