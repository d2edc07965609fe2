/* Makes upserts take turns where no index of the server does.
 *
 * A lock is a document in appshard_layouts. A transaction writes it and deletes it again at once,
 * so that any other transaction which takes the same lock conflicts with it until it has ended.
 * Without a transaction the document stays until it is released, or for five seconds. */
#ifndef APPSHARD_WRITE_UPSERT_LOCK_H
#define APPSHARD_WRITE_UPSERT_LOCK_H

#include "layout/placement.h"
#include "server/status.h"

/* The locks of one upsert. They start zeroed. */
typedef struct {
    bson_oid_t owner;
    int64_t keys[2];
    size_t count;
} upsert_locks_t;

/* Takes the lock for some fields and their values, and waits for it if need be. Values that MongoDB
 * holds equal share a lock. Different values may share one too, since the key is a hash. */
MUST_CHECK status_t upsert_lock(call_t *call, upsert_locks_t *locks, const assignments_t *values);

/* Releases the locks. One that cannot be released is left to expire. */
void upsert_unlock(call_t *call, upsert_locks_t *locks);

#endif
