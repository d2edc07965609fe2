/* A queue of documents that is filled and then read once. It overflows to a temporary file. */
#ifndef APPSHARD_BASE_SPOOL_H
#define APPSHARD_BASE_SPOOL_H

#include "base/arena.h"

typedef struct spool spool_t;

/* Returns an empty spool. The arena owns it, and its file. */
spool_t *spool_new(arena_t *arena);
/* Appends a copy. Fails where the file cannot be written; the spool is then of no further use. */
bool spool_add(spool_t *spool, const bson_t *doc, bson_error_t *error);
/* Sets `doc` to the next document, which lasts until the next call, or to NULL at the end. Fails
 * where the file cannot be read. */
bool spool_next(spool_t *spool, const bson_t **doc, bson_error_t *error);

#endif
