/* The sessions in which the library runs its own transactions and retryable writes.
 *
 * The server keeps the transaction of a writer that has died, and so its locks, for a minute or
 * more. Any process may therefore end a transaction of the library's that has stalled. That is
 * always safe, because a writer that was only slow runs its transaction again. The id of such a
 * session starts with a mark that no driver's id has, so a caller's transaction is never ended. */
#ifndef APPSHARD_SERVER_SESSION_H
#define APPSHARD_SERVER_SESSION_H

#include "server/status.h"

/* Each use has its own mark. The last needs one because it counts its own `txnNumber`. */
typedef enum {
    SESSION_FOR_TRANSACTION,
    SESSION_FOR_HIDDEN_TRANSACTION, /* A change stream leaves out what it writes. */
    SESSION_FOR_RETRYABLE_WRITE
} session_use_t;

enum { SESSION_MARK_BYTES = 7 };

typedef struct {
    mongoc_client_session_t *driver;
    uint8_t unmarked[SESSION_MARK_BYTES]; /* The driver gets its session back as it was. */
} session_t;

MUST_CHECK status_t session_start(call_t *call, session_use_t use, session_t *session);
/* The session must have no open transaction. */
void session_end(const session_t *session);

/* Returns the condition that a session's id meets if its use is `first`, `last` or one between. */
const bson_t *session_mark_range(arena_t *arena, session_use_t first, session_use_t last);

/* Ends those of this user's transactions of the library's that have sent nothing for two seconds.
 * It waits while any may yet turn out to be one, and returns whether it has ended any. Where the
 * user may not list them, as on a cluster without the right `inprog`, it does nothing. */
bool sessions_end_stalled(call_t *call);

#endif
