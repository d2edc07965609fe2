/* Brings the rows of the layout's query tables up to the log, beside other writers. rows.c has the
 * argument for its correctness. */
#ifndef APPSHARD_WRITE_ROWS_H
#define APPSHARD_WRITE_ROWS_H

#include "write/intent.h"

/* The documents whose rows a write has yet to bring up to the log. It starts zeroed. */
typedef struct {
    dirty_docs_t dirty;
    intents_t intents; /* Those that the write has stored for the documents. */
    /* The documents were just inserted with ids that the library made, so no other writer knew one.
     * `version_before` is rows_version() from before the log was written. */
    bool ids_are_ours;
    int64_t version_before;
    bool has_switched;         /* The documents were listed under an earlier layout. */
    const send_t *log_inserts; /* See copy_writer_t. */

    /* rows_sync() sets the rest. The first two tell of a write error in a transaction. */
    size_t rejected; /* The position in `dirty` of the document, or their count. */
    bool is_rejected_by_log;
    bson_error_t unplaceable; /* Why some document can have no row, if there is such a one. */
} due_rows_t;

/* Makes the rows equal to the log, and gives up the intents. Outside a transaction any failure is
 * APPSHARD_ERROR_BEHIND, and an intent then stays for the documents that are not done. */
MUST_CHECK status_t rows_sync(call_t *call, due_rows_t *rows);
/* The same for the ids of all that matches a filter in one physical collection, of any table. */
MUST_CHECK status_t rows_sync_matches(call_t *call, const char *name, const bson_t *filter);

/* Must come before an update that may leave some of the documents as they are. Where it matters,
 * this reads them, so that rows_sync() leaves the rows of the unchanged ones alone. */
MUST_CHECK status_t rows_before_update(call_t *call, const dirty_docs_t *dirty);
/* Reads the documents as copies_read() does, for the layout's query tables. */
MUST_CHECK status_t rows_read(call_t *call, const dirty_docs_t *dirty);

/* Returns a number that changes whenever a writer misses a row, or the collection is dropped. */
int64_t rows_version(const call_t *call);
/* Makes every insert that is under way read the log again after it has written its rows. */
MUST_CHECK status_t rows_report_miss(call_t *call);

#endif
