/* An intent is a document in appshard_layouts that lists log documents whose rows may fall behind.
 * A writer that goes log first stores one before it writes, so that the database knows of the work
 * even if the writer dies. recovery.h finishes such work, and docs/storage.md has the format.
 *
 * Recovery only ever copies from the log, so it does no harm to take up an intent whose write has
 * finished, or is still under way. That is why a small intent is not deleted after its write: the
 * process's next write overwrites it, which saves a round trip. */
#ifndef APPSHARD_WRITE_INTENT_H
#define APPSHARD_WRITE_INTENT_H

#include "catalog/router.h"
#include "write/copies.h"

typedef struct {
    bson_oid_t id;
    bool is_reusable; /* It is this process's own, and small enough to be left in place. */
    /* For another writer's intent, the time that it was last written. It is then deleted only if
     * that writer has not used it again. 0 for the process's own. */
    int64_t written_at;
} intent_t;

/* The intents of one write. They start zeroed, and grow in the call's `call_arena`. */
typedef VEC(intent_t) intents_t;

/* Stores intents for the documents, and for the partitions in which they may have rows. It does
 * nothing for a layout without query tables. */
MUST_CHECK status_t intents_add(call_t *call, intents_t *intents, const dirty_docs_t *dirty);

/* Gives the intents up, because their rows equal the log. They are left where they cannot be
 * deleted, and after a write concern error. */
void intents_finish(call_t *call, intents_t *intents);

/* Forgets the intents and leaves them stored, for a write whose outcome only recovery can tell. */
void intents_leave_for_recovery(intents_t *intents);

/* Replaces the intents with one for just the documents that are still behind, which this process's
 * next write takes up. If that cannot be stored, the intents stay as they are. Returns
 * APPSHARD_ERROR_BEHIND with `cause` in its message, as FAILURE_UNREACHABLE if the cause is. */
RETURNS_FAILURE status_t intents_abandon(call_t *call, intents_t *intents,
                                         const dirty_docs_t *behind, status_t cause);

/* Returns the filter on `_id` that matches all intents of the call's collection. */
const bson_t *intents_filter(call_t *call);

/* Returns what this process knows of intents. The caller holds global_lock(). */
intent_state_t *intent_state(collection_state_t *state);

#endif
