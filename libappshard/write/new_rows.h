/* The rows of documents that the log has just taken. */
#ifndef APPSHARD_WRITE_NEW_ROWS_H
#define APPSHARD_WRITE_NEW_ROWS_H

#include "write/query_rows.h"

typedef struct {
    dirty_docs_t dirty; /* `before` is each document's copied fields */
    bool ids_are_ours;
    int64_t version_before; /* conflict_version(), from before the log was written */
} new_rows_t;

/* Changes whenever a writer misses a row, or the collection is dropped. */
int64_t conflict_version(const call_t *call);
/* Fails as query_rows_sync() does. */
bool new_rows_store(call_t *call, new_rows_t *rows);

#endif
