/* Which collection a stage of a pipeline names. Nothing here does I/O. */
#ifndef APPSHARD_READ_STAGE_REFERENCE_H
#define APPSHARD_READ_STAGE_REFERENCE_H

#include "config/config.h"

typedef struct {
    const char *database;
    const char *name; /* NULL where the stage names no collection. */
} stage_reference_t;

/* `database` is the one that the pipeline runs in. The result points into the arguments. */
stage_reference_t stage_reference(const char *database, const bson_t *stage);
bool stage_reference_is_logical(const config_t *config, stage_reference_t reference);
/* Returns the name that a $out or a $merge writes to, if config_reserves() it; or NULL. */
const char *stage_reserved_output(const config_t *config, const char *database,
                                  const bson_t *stage);

/* Whether the stage, or a pipeline within it at any depth, names a logical collection or has a
 * reserved output. */
bool stage_names_logical(arena_t *arena, const config_t *config, const char *database,
                         const bson_t *stage);
/* The same for any stage of a pipeline. */
bool pipeline_names_logical(const config_t *config, const char *database, const bson_t *pipeline);
/* Returns the warning for a pipeline that joins a logical collection by a field, or NULL. */
const char *pipeline_join_warning(arena_t *arena, const config_t *config, const char *database,
                                  const bson_t *pipeline);

#endif
