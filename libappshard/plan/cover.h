/* Whether a read provably uses only a query table's fields. In doubt, it does not. */
#ifndef APPSHARD_PLAN_COVER_H
#define APPSHARD_PLAN_COVER_H

#include "plan/operation.h"

#include "base/arena.h"

bool operation_is_covered(arena_t *arena, const strings_t *fields, const operation_t *op);

/* A filter over the fields that matches the row of every document that `filter` matches. */
const bson_t *filter_relax(arena_t *arena, const strings_t *fields, const bson_t *filter);

/* Whether two runs of the filter may choose different documents by chance. */
bool filter_is_random(const bson_t *filter);

/* Whether it orders by distance, which needs a geospatial index. */
bool filter_is_near(const bson_t *filter);

#endif
