/* The one place that decides whether a step may be tried again.
 *
 * Each loop counts its own tries, but all loops of a call share one deadline. The clock starts at
 * the call's first retry, and starts anew whenever the call has got some work done. */
#ifndef APPSHARD_SERVER_RETRY_H
#define APPSHARD_SERVER_RETRY_H

#include "server/call.h"

enum { RETRY_TIMEOUT_SECONDS = 120 };

/* retry.c has the most retries that a loop may make for each cause. */
typedef enum {
    RETRY_LAYOUT_CHANGED,    /* A reshard or a purge has replaced what the step planned on. */
    RETRY_COLLECTION_LOST,   /* The collection was dropped, and has been made again. */
    RETRY_CONCURRENT_CHANGE, /* Another writer changed what the step had read. */
    RETRY_TRANSACTION,       /* The server aborted the transaction. The retry backs off first. */
    RETRY_WRITE_CONFLICT,    /* Another writer holds the document. The retry waits for longer. */
    RETRY_NETWORK,           /* The connection broke inside a transaction. */
    RETRY_IDEMPOTENT_STEP,   /* A step that is safe to repeat failed, for any cause. */
    RETRY_LOST_RACE,         /* Another writer got there first, which the next try should see. */
    RETRY_CAUSE_COUNT,
} retry_cause_t;

/* The retries that one loop has made. It starts zeroed. */
typedef struct {
    uint32_t counts[RETRY_CAUSE_COUNT];
} retry_t;

/* Counts a retry, and returns whether the loop's limit, the call's deadline and the caller's
 * `maxTimeMS` all allow it. */
bool retry_allowed(call_t *call, retry_t *retry, retry_cause_t cause);

/* Stops the call's clock, because the call has finished a statement, a batch or a wait. Work inside
 * a transaction of the library's own does not count, since an abort would undo it. */
void retry_note_progress(call_t *call);
/* Whether nothing has been retried since then. */
bool retry_has_progressed(call_t *call);

#endif
