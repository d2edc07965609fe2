#ifndef APPSHARD_WRITE_TRANSACTION_H
#define APPSHARD_WRITE_TRANSACTION_H

#include "server/call.h"

/* Whether transact() would start a transaction of the library's own. */
bool can_transact(const call_t *call);

/* Runs the body in one transaction: the caller's, or else a new one, in which it may be run
 * again from the start. On a standalone server it just runs. */
bool transact(call_t *call, bool (*body)(call_t *call, void *context), void *context);

/* Ends the call's transaction behind the driver's back, and keeps the call's failure. */
bool transaction_abort_on_server(call_t *call);

#endif
