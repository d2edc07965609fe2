/* A log document that has just been written, or may have been, so that its rows may be stale. */
#ifndef APPSHARD_WRITE_DIRTY_DOC_H
#define APPSHARD_WRITE_DIRTY_DOC_H

#include "base/arena.h"

typedef struct {
    bson_value_t id;            /* It comes first, so that value_compare_untyped() sorts these. */
    const char *log_collection; /* Where the document was last seen. */
    /* The document before the write, with at least its partition keys, which tell where its rows
     * are. NULL if it had no rows. */
    const bson_t *before;
    bool rows_match_before; /* `before` has all copied fields, and the rows hold exactly those. */
    bool is_new;     /* This writer has just upserted it, so it is expected to have no rows. */
    bool is_removed; /* This transaction has deleted it, so the log need not be read for it. */
} dirty_doc_t;

typedef VEC(dirty_doc_t) dirty_docs_t;

#endif
