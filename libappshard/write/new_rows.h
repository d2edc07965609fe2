/* The rows of documents that the log has just taken. */
#ifndef APPSHARD_WRITE_NEW_ROWS_H
#define APPSHARD_WRITE_NEW_ROWS_H

#include "write/query_rows.h"

typedef struct {
    follows_t follows; /* `before` is each document's copied fields */
    bool ids_are_ours;
    int64_t stamp_before; /* new_rows_stamp(), from before the log was written */
} new_rows_t;

/* Changes whenever a writer misses a row, or the collection is dropped. */
int64_t new_rows_stamp(const call_t *call);
/* Fails as rows_follow() does. */
bool new_rows_store(call_t *call, new_rows_t *rows);

#endif
