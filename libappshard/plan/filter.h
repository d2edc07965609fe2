/* Builds query filters, and finds the filter in a pipeline. */
#ifndef APPSHARD_PLAN_FILTER_H
#define APPSHARD_PLAN_FILTER_H

#include "base/doc.h"

/* The server sets these limits on any BSON document. */
enum { MAX_FILTER_DEPTH = 200, MAX_FILTER_BYTES = 16 << 20 };

/* Returns a filter that matches what both match. `left` may be NULL or empty. */
const bson_t *filter_and(arena_t *arena, const bson_t *left, const bson_t *right);

/* Returns a filter that matches what any filter of the array matches. */
const bson_t *filter_any_of(arena_t *arena, const bson_t *filters);

/* Returns the filter of the `$match` stages that a pipeline starts with, and sets `stages` to
 * their number. The filter is empty where there is no such stage. */
const bson_t *pipeline_leading_match(arena_t *arena, const bson_t *pipeline, size_t *stages);

/* Adds the top-level fields that the filter reads. Returns false, with only some of them added, for
 * a filter that has more than conditions on fields, such as `$expr`. */
bool filter_add_fields(arena_t *arena, const bson_t *filter, strings_t *fields);

/* Returns an equal filter for which the server reads each document, whatever its indexes hold. */
const bson_t *filter_reading_documents(arena_t *arena, const bson_t *filter);

#endif
