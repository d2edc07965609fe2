/* Keeps the query tables equal to the log. */
#ifndef APPSHARD_WRITE_QUERY_ROWS_H
#define APPSHARD_WRITE_QUERY_ROWS_H

#include "server/call.h"

/* A log document that has just been written, or may have been. */
typedef struct {
    bson_value_t id;
    const char *log_collection;
    const bson_t *before;   /* tells where its rows were; NULL if it had none */
    bool rows_match_before; /* `before` is its copied fields, and the rows hold just that */
} dirty_doc_t;

typedef VEC(dirty_doc_t) dirty_docs_t;

/* Brings the rows of these documents up to the log. Outside a transaction a failure is
 * APPSHARD_ERROR_BEHIND, and the documents are kept for backlog_drain(). */
bool query_rows_sync(call_t *call, const dirty_docs_t *dirty);
/* Keeps the documents for backlog_drain() without trying, where the server is out of reach. */
void backlog_add(call_t *call, const dirty_docs_t *dirty);
/* The same, and turns the call's failure into APPSHARD_ERROR_BEHIND. Returns false. */
bool rows_leave_behind(call_t *call, const dirty_docs_t *dirty);
/* Follows what earlier calls left behind. Fails only where the server is out of reach. */
bool backlog_drain(call_t *call);

/* Deletes the rows ahead of their documents. query_rows_sync() must come after. */
bool query_rows_remove(call_t *call, const dirty_docs_t *dirty);

/* Makes every insert that is under way read the log again after it has written its rows. */
bool query_rows_report_miss(call_t *call);

#endif
