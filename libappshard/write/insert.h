/* Inserts documents into the log and the query tables. */
#ifndef APPSHARD_WRITE_INSERT_H
#define APPSHARD_WRITE_INSERT_H

#include "write/request.h"

/* Stores the request's statements from `first` up to `end`, which must all be inserts. It adds what
 * it did to the result, after a failure too. */
MUST_CHECK status_t insert_run(call_t *call, const write_request_t *request, size_t first,
                               size_t end, write_result_t *result);

/* Returns the document itself if it has an `_id`, and otherwise a copy that starts with a new one.
 */
const bson_t *insert_with_id(arena_t *arena, const bson_t *doc, bool *generated);

#endif
