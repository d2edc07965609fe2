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
} follow_t;

typedef VEC(follow_t) follows_t;

/* Brings the rows of these documents up to the log. Outside a transaction a failure is
 * APPSHARD_ERROR_BEHIND, and the documents are kept for rows_catch_up(). */
bool rows_follow(call_t *call, const follows_t *follows);
/* Keeps the documents for rows_catch_up() without trying, where the server is out of reach. */
void rows_defer(call_t *call, const follows_t *follows);
/* The same, and turns the call's failure into APPSHARD_ERROR_BEHIND. Returns false. */
bool rows_leave_behind(call_t *call, const follows_t *follows);
/* Follows what earlier calls left behind. Fails only where the server is out of reach. */
bool rows_catch_up(call_t *call);

/* Deletes the rows ahead of their documents. rows_follow() must come after. */
bool rows_remove(call_t *call, const follows_t *follows);

/* Makes every insert that is under way read the log again after it has written its rows. */
bool rows_report_miss(call_t *call);

#endif
