/* What an update may do to the fields that place a document or that query tables copy. */
#ifndef APPSHARD_PLAN_UPDATE_EFFECT_H
#define APPSHARD_PLAN_UPDATE_EFFECT_H

#include "layout/placement.h"

typedef enum { UPDATE_OPERATORS, UPDATE_REPLACEMENT, UPDATE_PIPELINE } update_form_t;

update_form_t update_form(const bson_t *update);
/* As an array if it is a pipeline. Does nothing for NULL. */
void update_append(bson_t *doc, const char *key, const bson_t *update);
/* Whether the update may change one of the paths, something above it or something below it. */
bool update_touches(const bson_t *update, const strings_t *paths);

/* Adds the values that the update gives to the paths. False when one depends on the document or
 * on the server, so that only update_preview() can tell. */
bool update_assignments(arena_t *arena, const bson_t *update, const strings_t *paths,
                        bool inserting, assignments_t *assignments);
/* Stages that leave the paths as the update would, without writing anything. */
const bson_t *update_preview(arena_t *arena, const bson_t *update, const strings_t *paths,
                             bool inserting);

/* The equalities of a filter that the server puts into an upserted document. */
assignments_t upsert_seed(arena_t *arena, const bson_t *filter);
/* Stages that make those of an empty document. */
const bson_t *seed_stages(arena_t *arena, const assignments_t *seed);

#endif
