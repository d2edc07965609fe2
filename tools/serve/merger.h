/* Merges the single inserts of all connections, since a call costs the server far more than a
 * document.
 *
 * An insert that finds no batch on its way is sent at once. Those that come meanwhile queue up, and
 * the first of them then sends them all, as one unordered insert. Only inserts with the same
 * collection and options share a queue, so each gets its own write concern. */
#ifndef APPSHARD_SERVE_MERGER_H
#define APPSHARD_SERVE_MERGER_H

#include "serve/front.h"

/* Whether the request, a write on a logical collection outside a transaction, can join a batch. */
bool merger_takes(const request_t *request);

typedef enum {
    MERGE_ANSWERED,
    MERGE_NOT_STORED, /* The batch was refused for some document's sake, so each must go by itself.
                       */
    MERGE_IN_DOUBT,   /* The batch was held up for too long, and may have stored the document. */
} merge_outcome_t;

/* Returns once the document is stored or rejected. It sets `reply` if the outcome is the first. */
merge_outcome_t merger_insert(const exchange_t *exchange, const bson_t **reply);

#endif
