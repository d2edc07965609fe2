/* Finds a document for each statement of a guarded batch, with one read for all of them. */
#ifndef APPSHARD_WRITE_BATCH_SEARCH_H
#define APPSHARD_WRITE_BATCH_SEARCH_H

#include "write/batch_plan.h"

typedef struct {
    /* The document's partition keys and guard. It is NULL if the statement matches nothing.
     * Statements for one document share the pointer. */
    const bson_t *doc;
    partition_t partition; /* Its partition of the log, in which it stays. */
    bool is_first_use;     /* No earlier statement has chosen it. */
} choice_t;

typedef VEC(choice_t) choices_t;

typedef struct {
    const bson_t *guard; /* The expression that gave each document's GUARD_FIELD. */
    /* One for each of the first statements. They end before the first statement whose document is
     * not certain, or would move, or that would upsert. */
    choices_t choices;
} batch_search_t;

/* The result lives in the call's arena. It has no choices after a failure, or if the read would
 * need too many collections. */
MUST_CHECK status_t batch_search(call_t *call, const batch_plan_t *batch, batch_search_t *search);

#endif
