/* Writes the rows of documents that the log has just taken. */
#ifndef APPSHARD_WRITE_NEW_ROWS_H
#define APPSHARD_WRITE_NEW_ROWS_H

#include "write/intent.h"
#include "write/send.h"

/* The rows that are due after an insert that went log first. */
typedef struct {
    dirty_docs_t stored;    /* Each `before` holds the document's copied fields. */
    dirty_docs_t uncertain; /* The log may or may not have taken these. */
    intents_t intents;      /* They were stored before the log was written. */
    bool ids_are_ours;      /* The library generated every id, so no other writer knew one. */
    int64_t version_before; /* conflict_version(), from before the log was written. */
} new_rows_t;

/* Returns a number that changes whenever a writer misses a row, or the collection is dropped. */
int64_t conflict_version(const call_t *call);

/* Stores the rows outside any transaction. It fails as query_rows_sync() does. */
MUST_CHECK status_t new_rows_store(call_t *call, new_rows_t *rows);

/* Adds the rows to a send of inserts, table after table, and runs it in the call's transaction. The
 * send may have the documents themselves, so that one command can carry both. A rejection is a
 * write error. */
MUST_CHECK status_t new_rows_send_in_transaction(call_t *call, const dirty_docs_t *stored,
                                                 send_t *send);

#endif
