/* Says what an update may do to some paths, such as a partition key or the fields that query tables
 * copy. `inserting` says that the update is an upsert which found no match. */
#ifndef APPSHARD_PLAN_UPDATE_EFFECT_H
#define APPSHARD_PLAN_UPDATE_EFFECT_H

#include "layout/placement.h"

typedef enum { UPDATE_OPERATORS, UPDATE_REPLACEMENT, UPDATE_PIPELINE } update_form_t;

/* Tells the forms apart by their content, as the driver does: operators start with a `$`, and a
 * pipeline is an array of stages. */
update_form_t update_form(const bson_t *update);
/* Appends the update: as an array if it is a pipeline, and not at all if it is NULL. */
void update_append(bson_t *doc, const char *key, const bson_t *update);
/* Whether the update may change one of the paths, something above it or something below it. */
bool update_touches(const bson_t *update, const strings_t *paths);

/* Adds the values that the update gives to the paths. Returns false where one depends on the
 * document or on the server, so that only update_preview() can tell. Some assignments may have been
 * added by then. */
bool update_assignments(arena_t *arena, const bson_t *update, const strings_t *paths,
                        bool inserting, assignments_t *assignments);
/* Returns stages that change the paths as the update would, without writing anything. The update
 * must not be a replacement. */
const bson_t *update_preview(arena_t *arena, const bson_t *update, const strings_t *paths,
                             bool inserting);

/* Returns the seed of an upsert: the equalities of its filter, from which the server starts the new
 * document. This and seed_stages() are in upsert_seed.c. */
assignments_t upsert_seed(arena_t *arena, const bson_t *filter);
/* Returns stages that turn an empty document into the seed. */
const bson_t *seed_stages(arena_t *arena, const assignments_t *seed);

#endif
