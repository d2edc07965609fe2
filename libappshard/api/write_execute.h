/* Runs a write for one of the driver's write functions, or for a bulk operation. */
#ifndef APPSHARD_API_WRITE_EXECUTE_H
#define APPSHARD_API_WRITE_EXECUTE_H

#include "api/reply.h"
#include "write/request.h"

/* Tells whether the caller has asked to learn the outcome of its write. */
bool write_is_acknowledged(const call_t *call);

/* Makes the driver's checks on the write concern, and runs the write. As in the driver, a write
 * error or a write concern error is a failure. `reply` is always set, in the call's arena; it is
 * empty for an unacknowledged write. */
MUST_CHECK status_t write_execute(call_t *call, const write_request_t *request, reply_form_t form,
                                  const bson_t **reply);

#endif
