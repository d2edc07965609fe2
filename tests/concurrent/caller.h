/* The calls that a workload makes, and the checks of their answers. */
#ifndef TESTS_CONCURRENT_CALLER_H
#define TESTS_CONCURRENT_CALLER_H

#include "concurrent/history.h"
#include "support/json.h"

typedef struct {
    history_t *history;
    side_t side;
    worker_t *worker;      /* NULL in the controller. */
    const char *invariant; /* What a failed check violates. */
    void *ledger;          /* That of the workload which is running. */
    uint64_t random;
} caller_t;

/* How often a change was tried, and how often that was acknowledged. A call that failed or whose
 * process died may have been applied, so the true count is anywhere between the two. */
typedef struct {
    shared_int_t attempted;
    shared_int_t acknowledged;
} bounds_t;

/* Runs a step of support/steps.h, and returns its result. NULL means that the call failed, and may
 * have been applied once. A failure while no fail point is set is a violation. */
const bson_t *call_write(caller_t *caller, const bson_t *step);

/* A query table answers a read of ROW_FIELDS by itself, and sends WHOLE_DOCUMENTS on to the log. */
typedef enum { WHOLE_DOCUMENTS, ROW_FIELDS } projection_t;

/* Returns the array of matches, or NULL after a failure as call_write() does. */
const bson_t *call_find(caller_t *caller, const bson_t *filter, projection_t projection);

/* Waits until each write that another worker has begun has returned, or its worker is dead. */
void wait_for_racing_writes(const caller_t *caller);
/* The same where the target commits shard by shard. Elsewhere it returns at once. */
void wait_for_racing_commits(const caller_t *caller);

/* Records a violation of the caller's invariant unless `holds`, which it returns. */
bool expect(caller_t *caller, bool holds, const char *format, ...) BSON_GNUC_PRINTF(3, 4);

/* Returns a random number below `bound`. */
int64_t choose(caller_t *caller, int64_t bound);

#endif
