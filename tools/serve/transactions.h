/* A client's transaction keeps one link, from its first statement to its end.
 *
 * A statement on a logical collection is several commands, and a front that is killed may leave it
 * half done. So a transaction that the front does not hold is aborted, unless the ledger shows that
 * its commit had been sent. The server then tells what became of that. */
#ifndef APPSHARD_SERVE_TRANSACTIONS_H
#define APPSHARD_SERVE_TRANSACTIONS_H

#include "serve/front.h"

/* Answers a request that has `autocommit`. */
const bson_t *transactions_run(const exchange_t *exchange);
/* Aborts the session's transaction, if it has one with a lower number. */
void transactions_end_before(arena_t *arena, const session_id_t *session, int64_t number);

#endif
