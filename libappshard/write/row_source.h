/* A dirty document with what the log now holds of it, from which its rows are written. */
#ifndef APPSHARD_WRITE_ROW_SOURCE_H
#define APPSHARD_WRITE_ROW_SOURCE_H

#include "server/status.h"
#include "write/dirty_doc.h"

typedef struct {
    dirty_doc_t dirty;   /* It comes first, so that value_compare_untyped() sorts these by id. */
    const bson_t *image; /* The copied fields as last read from the log; NULL if it is gone. */
    bool has_failed;     /* Some row of it is wrong, or could not be written. */
} row_source_t;

typedef VEC(row_source_t) row_sources_t;

row_sources_t row_sources_of(arena_t *arena, const dirty_docs_t *dirty);

/* Sets each image, from the collection in which the document was last seen. Neighbours that share a
 * collection share a command. */
MUST_CHECK status_t row_sources_read_in_place(call_t *call, const row_sources_t *sources);
/* The same, but outside a transaction it then searches the whole log for those that it missed. */
MUST_CHECK status_t row_sources_read(call_t *call, const row_sources_t *sources);

#endif
