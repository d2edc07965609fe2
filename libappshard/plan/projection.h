/* What a find's projection means for the pipeline that stands for the find. */
#ifndef APPSHARD_PLAN_PROJECTION_H
#define APPSHARD_PLAN_PROJECTION_H

#include "base/doc.h"

/* Whether it keeps the element of an array that the filter has matched. */
bool projection_is_positional(const bson_t *projection);
/* Whether the projection has an operator that `$project` lacks, or reads differently. */
bool projection_is_find_only(const bson_t *projection);
/* Whether it drops every field that it does not name. */
bool projection_lists_what_it_keeps(const bson_t *projection);
/* Whether it only keeps or drops fields, and computes none. */
bool projection_only_selects(const bson_t *projection);

/* Returns the top-level fields that a find's projection and sort read, as a projection that each
 * branch of a union can answer from an index. It is NULL unless both only list top-level fields. */
const bson_t *projection_for_branches(arena_t *arena, const bson_t *opts);

#endif
