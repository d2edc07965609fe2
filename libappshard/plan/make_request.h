/* Chooses a read's strategy, and builds what it sends. */
#ifndef APPSHARD_PLAN_MAKE_REQUEST_H
#define APPSHARD_PLAN_MAKE_REQUEST_H

#include "plan/read_request.h"

/* Makes the request for a find or an aggregate on at least one collection. It points into the
 * operation and the collection set. Fails with a refusal where no strategy gives the answer that
 * one collection would. */
bool read_request_make(arena_t *arena, const operation_t *op, const collection_set_t *collections,
                       request_flags_t flags, read_request_t *request, bson_error_t *error);

/* Makes the request for one part, with at most `needed` results unless that is 0. The part of a
 * count gives its result in `n`. */
bool read_request_for_part(arena_t *arena, const read_request_t *whole, size_t index,
                           int64_t needed, read_request_t *part, bson_error_t *error);

#endif
