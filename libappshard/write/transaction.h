/* Runs the steps of one write in a transaction. */
#ifndef APPSHARD_WRITE_TRANSACTION_H
#define APPSHARD_WRITE_TRANSACTION_H

#include "server/status.h"

typedef status_t (*transaction_body_t)(call_t *call, void *context);

/* Whether transaction_run() would start a transaction of the library's own. */
bool transaction_can_start(const call_t *call);

/* Runs the body in the transaction that the call is in, or else in a new one. In a new one the body
 * may run several times, and the call's arena is rewound after each run that is aborted. Where the
 * server has no transactions, the body runs once, without one. */
MUST_CHECK status_t transaction_run(call_t *call, transaction_body_t body, void *context);
/* The same, for a body whose reads of several collections must all see one moment. */
MUST_CHECK status_t transaction_run_in_snapshot(call_t *call, transaction_body_t body,
                                                void *context);

/* The same as transaction_run(), for a job whose body is safe without a transaction too. If the
 * commit shows that transactions do not work, the body runs again without one. */
MUST_CHECK status_t transaction_run_if_possible(call_t *call, transaction_body_t body,
                                                void *context);

/* Runs a short cut in a transaction of the library's own. If the body fails, nothing has changed,
 * and the caller can take the long way. So that is no failure, unless the server or the layout is
 * gone. */
MUST_CHECK status_t transaction_try(call_t *call, transaction_body_t body, void *context,
                                    bool *has_committed);

/* Aborts the caller's transaction, if there is one, after a write has failed halfway. Many failures
 * leave it open, and the caller could then commit the log's change without the rest. It does
 * nothing for STATUS_OK. */
void transaction_abort_callers(call_t *call, status_t failure);

#endif
