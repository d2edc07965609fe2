/* What the steps of a purge share: its cutoff, the collections that it concerns, and its counts. */
#ifndef APPSHARD_ADMIN_EXPIRY_H
#define APPSHARD_ADMIN_EXPIRY_H

#include "admin/job.h"
#include "plan/collection_set.h"

typedef struct {
    const job_t *job;
    call_t *call;
    const layout_t *layout;
    int64_t now;           /* The earlier of the client's time and the server's. */
    int64_t cutoff;        /* What is older has expired. In milliseconds since 1970. */
    const bson_t *expired; /* The filter that matches what has expired. */
    int64_t expected;      /* The expired documents, as counted at the start. */
    int64_t documents;     /* These two are the report's counts of what was removed. */
    int64_t collections;
} purge_t;

/* Sets `now`, `cutoff` and `expired`, and reports the cutoff. */
MUST_CHECK status_t expiry_choose_cutoff(purge_t *purge);
/* Sets `expected`. */
MUST_CHECK status_t expiry_count(purge_t *purge);
/* Whether the period is over by the cutoff. A table without periods may always hold expired rows.
 */
bool expiry_affects(const purge_t *purge, const table_t *table, int32_t period);
/* Lists the existing collections of a table that can hold anything expired. */
MUST_CHECK status_t expiry_list_affected(const purge_t *purge, const table_t *table,
                                         collection_set_t *affected);

#endif
