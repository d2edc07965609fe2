/* A queue of documents that is filled and then read once. It overflows to a temporary file. */
#ifndef APPSHARD_BASE_SPOOL_H
#define APPSHARD_BASE_SPOOL_H

#include "base/arena.h"

typedef struct spool spool_t;

spool_t *spool_new(arena_t *arena);
bool spool_add(spool_t *spool, const bson_t *doc, bson_error_t *error);
/* Gives NULL at the end. The document lasts until the next call. */
bool spool_next(spool_t *spool, const bson_t **doc, bson_error_t *error);

#endif
