/* A claim is a document in appshard_layouts by which a writer holds a name for a short time. An
 * upsert claims its filter, an insert the ids that it must look up, and a writer its place at a
 * gate. docs/storage.md has the format.
 *
 * A transaction writes its claims and deletes them again at once, so that any other transaction
 * which takes one of them conflicts with it until it has ended. Without a transaction a claim stays
 * until it is released, or has expired. */
#ifndef APPSHARD_CATALOG_CLAIM_H
#define APPSHARD_CATALOG_CLAIM_H

#include "layout/placement.h"
#include "server/status.h"

/* Some claims of one writer. They start zeroed. */
typedef struct {
    bson_oid_t owner;
    const bson_t *ids; /* The array of their `_id`s, or NULL while none has to be released. */
} claims_t;

typedef VEC(int64_t) claim_keys_t;

/* Adds the key that stands for some fields and their values. Values that MongoDB holds equal share
 * a key. Different values may share one too, as all text does under a collation. */
void claim_keys_add(arena_t *arena, claim_keys_t *keys, const assignments_t *values,
                    bool is_collated);
/* Takes the claims of all the keys, of which there may be none. It fails with FAILURE_OVERTAKEN if
 * another writer has one. The claims must be released after a failure too. */
MUST_CHECK status_t claims_take_keys(call_t *call, const claim_keys_t *keys, claims_t *claims);

/* The same for an array of distinct `_id`s, outside a transaction. */
MUST_CHECK status_t claims_take(call_t *call, const bson_t *ids, claims_t *claims);
/* Returns how many claims were still the writer's. One that cannot be released is left to expire.
 */
int64_t claims_release(call_t *call, claims_t *claims);

/* Returns a filter for those matches of `filter` that were taken at least so long ago. */
const bson_t *claims_older_than(call_t *call, const bson_t *filter, int32_t milliseconds);
MUST_CHECK status_t claims_delete(call_t *call, const bson_t *filter, int64_t *deleted);

#endif
