/* Runs neighbouring updates, deletes and find-and-modifies of one request, in one loop. */
#ifndef APPSHARD_WRITE_BULK_H
#define APPSHARD_WRITE_BULK_H

#include "write/request.h"

/* The plans of all statements of a bulk are kept until its end. */
enum { MAX_BULK_STATEMENTS = 1000 };

/* Runs the request's statements from `first` up to `end`. It adds what it did to the result, after
 * a failure too. */
MUST_CHECK status_t bulk_run(call_t *call, const write_request_t *request, size_t first, size_t end,
                             write_result_t *result);

#endif
