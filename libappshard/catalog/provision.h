/* Makes physical collections, with their options and indexes, before anything is stored in them. */
#ifndef APPSHARD_CATALOG_PROVISION_H
#define APPSHARD_CATALOG_PROVISION_H

#include "catalog/conform.h"
#include "catalog/destination.h"
#include "server/status.h"

typedef enum {
    /* Trusts what the process has seen, for a write that uses destination_expect_uuid(). */
    PROVISION_CACHED,
    /* Asks the server whether each collection still exists, for a write that cannot use it. */
    PROVISION_VERIFIED,
} provision_mode_t;

/* Sets the UUID of each destination. A collection that the caller's transaction has made has none
 * yet. After a failure some of the collections may exist, which does no harm. */
MUST_CHECK status_t provision(call_t *call, destination_t *destinations, size_t count,
                              provision_mode_t mode);
/* The same for a job or a DDL command, which asks the server about each collection. Unless it
 * serves a write, it leaves their periods out of the record. */
MUST_CHECK status_t provision_conform(call_t *call, const destination_refs_t *destinations,
                                      conform_t conform);

/* A transaction locks even an absent collection that it has read, which would block the index
 * build. So in one of the library's own that has begun, provision() fails with
 * FAILURE_COLLECTION_ABSENT. This makes those collections, once the transaction has ended. */
MUST_CHECK status_t provision_absent(call_t *call, status_t failure);

/* No listing shows a collection that an open transaction has made. So such a transaction first
 * reads this collection, which never exists, and whoever must wait for it can wait for that lock.
 */
const char *provision_lock_name(call_t *call);

#endif
