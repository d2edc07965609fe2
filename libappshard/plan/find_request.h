/* A find on several collections normally becomes one aggregate: a union of the collections, and
 * then the find's sort, skip, limit and projection as stages. A find that uses something which a
 * pipeline lacks is answered by finds on the single collections instead. */
#ifndef APPSHARD_PLAN_FIND_REQUEST_H
#define APPSHARD_PLAN_FIND_REQUEST_H

#include "plan/read_request.h"

/* Completes a request that has its operation and collections, or fails with a refusal. */
bool find_request_make(arena_t *arena, request_flags_t flags, read_request_t *request,
                       bson_error_t *error);

#endif
