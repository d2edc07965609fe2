/* Turns a call's status into what the public functions give: a bool, a reply and an error. */
#include "api/call_end.h"

#include "catalog/router.h"
#include "server/driver_quirks.h"

void call_end(call_t *call, status_t status)
{
    /* A nested call's failure is counted when its outermost call ends. */
    if (status && call->target.state && !call->outer) {
        counter_add(call->target.state, COUNTER_ERRORS, 1);
    }
    call_finish(call);
}

bool call_conclude(call_t *call, status_t status, const bson_t *answer, bson_t *reply,
                   bson_error_t *error)
{
    const bool succeeded = !status;
    if (reply) {
        bson_init(reply);
        doc_append_all(reply, answer);
    }
    if (error) {
        *error = status ? status->error : (bson_error_t){0};
    }
    call_end(call, status);
    return succeeded;
}

status_t status_or_concern_error(call_t *call, status_t status)
{
    const bson_t *concern_error = call_root(call)->concern_error.error;
    if (status || !concern_error) {
        return status;
    }
    const char *message = doc_string(concern_error, "errmsg");
    return status_as_driver(call, MONGOC_ERROR_WRITE_CONCERN,
                            (uint32_t)doc_int(concern_error, "code"), message ? message : "");
}

status_t status_or_timeout(call_t *call, status_t status)
{
    if (call->time_limit.has_stopped_work) {
        const bool uses_error_api_1 = quirk_sample_server_error(call).domain == MONGOC_ERROR_QUERY;
        status = status_time_limit_expired(call, uses_error_api_1 ? MONGOC_ERROR_QUERY
                                                                  : MONGOC_ERROR_SERVER);
    }
    /* The time may have run out between two commands, or in one outside the session. The caller
     * could then commit a part of the statement. */
    if (call->in_callers_transaction && status_has_code(status, SERVER_MAX_TIME_MS_EXPIRED)) {
        status_ignore(quirk_abort_on_server(call));
    }
    return status;
}
