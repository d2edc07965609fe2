/* Writes the rows of documents that the log has just taken. */
#ifndef APPSHARD_WRITE_NEW_ROWS_H
#define APPSHARD_WRITE_NEW_ROWS_H

#include "server/status.h"
#include "write/dirty_doc.h"

typedef struct {
    dirty_docs_t dirty;     /* Each `before` holds the document's copied fields. */
    bool ids_are_ours;      /* The library generated every id, so no other writer knew one. */
    int64_t version_before; /* conflict_version(), from before the log was written. */
} new_rows_t;

/* Returns a number that changes whenever a writer misses a row, or the collection is dropped. */
int64_t conflict_version(const call_t *call);

/* Fails as query_rows_sync() does. */
MUST_CHECK status_t new_rows_store(call_t *call, new_rows_t *rows);

#endif
