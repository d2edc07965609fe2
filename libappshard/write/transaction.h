/* Runs the steps of one write in a transaction. */
#ifndef APPSHARD_WRITE_TRANSACTION_H
#define APPSHARD_WRITE_TRANSACTION_H

#include "server/status.h"

typedef status_t (*transaction_body_t)(call_t *call, void *context);

/* Whether transaction_run() would start a transaction of the library's own. */
bool transaction_can_start(const call_t *call);

/* Runs the body in the transaction that the call is in, or else in a new one. In a new one the body
 * may run several times, and the call's arena is rewound after each run that is aborted. On a
 * standalone server the body runs once, without a transaction. */
MUST_CHECK status_t transaction_run(call_t *call, transaction_body_t body, void *context);

#endif
