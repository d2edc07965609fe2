/* An aggregate runs the caller's stages after a union of its collections. */
#ifndef APPSHARD_PLAN_AGGREGATE_REQUEST_H
#define APPSHARD_PLAN_AGGREGATE_REQUEST_H

#include "plan/read_request.h"

/* Completes a request that has its operation and collections, or fails with a refusal. */
bool aggregate_request_make(arena_t *arena, request_flags_t flags, read_request_t *request,
                            bson_error_t *error);

#endif
