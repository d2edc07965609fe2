/* Brings rows up to the log. query_rows.c has the argument for its correctness. */
#ifndef APPSHARD_WRITE_QUERY_ROWS_H
#define APPSHARD_WRITE_QUERY_ROWS_H

#include "write/intent.h"

/* Makes the rows of these documents equal to the log.
 *
 * `intents` are those that the write has stored for the documents; it may be NULL for none, and is
 * empty afterwards. Outside a transaction any failure is APPSHARD_ERROR_BEHIND, and an intent then
 * stays for the documents that are not done. */
MUST_CHECK status_t query_rows_sync(call_t *call, const dirty_docs_t *dirty, intents_t *intents);

/* Must come before an update that may leave some of the documents as they are. Where it matters,
 * this reads them, so that query_rows_sync() leaves the rows of the unchanged ones alone. */
MUST_CHECK status_t query_rows_before_update(call_t *call, const dirty_docs_t *dirty);

/* Deletes the rows ahead of their documents. query_rows_sync() must follow. */
MUST_CHECK status_t query_rows_remove(call_t *call, const dirty_docs_t *dirty);

/* Makes every insert that is under way read the log again after it has written its rows. */
MUST_CHECK status_t query_rows_report_miss(call_t *call);

#endif
