/* Begins and ends a transaction of the library's own. write/unit.h decides what runs in one.
 *
 * The driver's `with_transaction` does not serve, because it retries at once and at the same size,
 * and cannot stop for `maxTimeMS`. */
#ifndef APPSHARD_SERVER_TRANSACTION_H
#define APPSHARD_SERVER_TRANSACTION_H

#include "server/session.h"

/* The call's commands go into the transaction until one of the next two functions ends it. On a
 * replica set it always reads one snapshot. The shards of a cluster agree on one only with
 * `in_snapshot`. */
MUST_CHECK status_t transaction_begin(call_t *call, const session_t *session, bool in_snapshot);
MUST_CHECK status_t transaction_commit(call_t *call);
/* `failure` is STATUS_OK for a transaction that has only read. */
void transaction_abort(call_t *call, status_t failure);

/* Whether the call's own transaction has sent a command, and so has its snapshot. */
bool transaction_has_begun(const call_t *call);

/* Aborts the caller's transaction, if there is one, after a write has failed halfway. Many failures
 * leave it open, and the caller could then commit the log's change without the rest. It does
 * nothing for STATUS_OK. */
void transaction_abort_callers(call_t *call, status_t failure);

#endif
