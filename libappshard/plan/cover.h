/* Decides whether a query table's rows can answer a read. `fields` are the table's fields. */
#ifndef APPSHARD_PLAN_COVER_H
#define APPSHARD_PLAN_COVER_H

#include "plan/operation.h"

/* Whether the read provably uses only those fields. In doubt, and for a write, it is false. */
bool operation_is_covered(arena_t *arena, const strings_t *fields, const operation_t *op);

/* Returns stages that drop each field which the pipeline does not read, or NULL where it may need
 * whole documents. */
const bson_t *pipeline_early_projection(arena_t *arena, const bson_t *pipeline);

/* Whether the rows alone tell which documents the operation's filter matches, and in what order. */
bool rows_decide_matches(arena_t *arena, const strings_t *fields, const operation_t *op);

/* Keeps only the plain clauses on those fields. The result matches the row of every document that
 * `filter` matches, and perhaps more. */
const bson_t *filter_relax(arena_t *arena, const strings_t *fields, const bson_t *filter);

/* Whether two runs of the filter may choose different documents by chance. */
bool filter_is_random(const bson_t *filter);

/* Whether the filter orders by distance, which needs a geospatial index. */
bool filter_is_near(const bson_t *filter);

#endif
