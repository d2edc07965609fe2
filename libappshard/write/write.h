/* The entry to the write path. */
#ifndef APPSHARD_WRITE_WRITE_H
#define APPSHARD_WRITE_WRITE_H

#include "layout/layout.h"
#include "write/request.h"

/* Runs the statements in order. The call must be a CALL_WRITE. `result` holds what was done, after
 * a failure too. A statement that fails is a write error in the result, and no failure of the call;
 * a find-and-modify has no write errors, so there it is one. */
MUST_CHECK status_t write_run(call_t *call, const write_request_t *request, write_result_t *result);

/* Fails for a reserved name, and for a query table that was opened by its own name. Both are
 * read-only. */
MUST_CHECK status_t write_check_target(call_t *call);

/* Whether every table has a partition for a new document. If one has none, `error` says why. */
bool write_can_place(const layout_t *layout, const bson_t *doc, bson_error_t *error);

#endif
