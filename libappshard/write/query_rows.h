/* Keeps the query tables equal to the log. query_rows.c has the argument for its correctness. */
#ifndef APPSHARD_WRITE_QUERY_ROWS_H
#define APPSHARD_WRITE_QUERY_ROWS_H

#include "server/status.h"
#include "write/dirty_doc.h"

/* Brings the rows of these documents up to the log. Outside a transaction any failure is
 * APPSHARD_ERROR_BEHIND, and the documents that are not done go to the backlog. */
MUST_CHECK status_t query_rows_sync(call_t *call, const dirty_docs_t *dirty);

/* Syncs what earlier calls have left in the backlog. It fails only if no server can be reached. */
MUST_CHECK status_t query_rows_drain_backlog(call_t *call);

/* Deletes the rows ahead of their documents. query_rows_sync() must follow. */
MUST_CHECK status_t query_rows_remove(call_t *call, const dirty_docs_t *dirty);

/* Makes every insert that is under way read the log again after it has written its rows. */
MUST_CHECK status_t query_rows_report_miss(call_t *call);

#endif
