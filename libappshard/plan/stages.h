/* Reads the stages of a pipeline, and recognises those that only count. */
#ifndef APPSHARD_PLAN_STAGES_H
#define APPSHARD_PLAN_STAGES_H

#include "base/doc.h"

/* Returns NULL past the pipeline's end. */
const bson_t *pipeline_stage_at(arena_t *arena, const bson_t *stages, size_t index);
const bson_t *pipeline_stages_after(arena_t *arena, const bson_t *pipeline, size_t skipped);

/* Returns the `$group` with which the driver counts documents, into the field `n`. */
const bson_t *drivers_count_stage(arena_t *arena);
/* Whether the server takes this name, which may be NULL, for the field of a count or an
 * accumulator. */
bool is_accumulator_name(const char *name);
/* Whether the stage is the driver's count or a `$count`. It may be NULL. */
bool stage_only_counts(arena_t *arena, const bson_t *stage);
/* Whether the pipeline only counts its matches, as the driver's count does. */
bool pipeline_is_drivers_count(arena_t *arena, const bson_t *pipeline);

/* The window is the part of the results that a skip and a limit leave. Returns how many results it
 * needs, or 0 for all of them. */
int64_t window_end(int64_t skip, int64_t limit);

/* The `$sort`, `$skip` and `$limit` with which some stages start, in that order. */
typedef struct {
    const bson_t *sort;
    int64_t skip;
    int64_t limit;
    size_t stages; /* How many of the three there are. */
} leading_window_t;

leading_window_t pipeline_leading_window(arena_t *arena, const bson_t *stages);

#endif
