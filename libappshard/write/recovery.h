/* Finishes the work that intents list, whichever process stored them. See intent.h. */
#ifndef APPSHARD_WRITE_RECOVERY_H
#define APPSHARD_WRITE_RECOVERY_H

#include "server/status.h"

/* Runs a recovery if one is due: before a process's first write on the collection, after one of its
 * own writes has left rows behind, and otherwise every 20 seconds. What cannot be finished stays
 * for a later one, so this fails only if no server can be reached. */
MUST_CHECK status_t recovery_run_if_due(call_t *call);

/* Finishes all such work now, and fails if it cannot. The call must not be in a transaction. */
MUST_CHECK status_t recovery_run(call_t *call);

/* Counts the documents that intents list and whose rows differ from the log. It writes nothing. */
MUST_CHECK status_t recovery_count_unfinished(call_t *call, int64_t *documents);

#endif
