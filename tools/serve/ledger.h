/* Remembers the last retryable write, or commit, of each session.
 *
 * The guarantee: a driver's retry is never applied twice.
 *
 * MongoDB cannot tell such a retry on a logical collection, because the library makes several
 * commands of one. So the front notes a write's number before it begins, and its reply once it has
 * ended. Each session has a file, which outlasts a kill, and which all fronts of one user share. No
 * file is flushed: a crash of the machine ends the clients too. A lock on the file makes a retry
 * wait for the attempt before it. */
#ifndef APPSHARD_SERVE_LEDGER_H
#define APPSHARD_SERVE_LEDGER_H

#include "serve/front.h"

typedef struct {
    int file;
    int64_t number;      /* That of the session's last write, or -1. */
    const bson_t *reply; /* It is NULL if that write had begun, and not ended. */
} entry_t;

/* Returns what stands in the way, or NULL. */
const char *ledger_start(void);

/* These two return an error reply, or NULL. After a failure of the first, nothing is to be closed.
 */
const bson_t *ledger_open(const exchange_t *exchange, entry_t *entry);
const bson_t *ledger_note_begun(const exchange_t *exchange, const entry_t *entry, int64_t number);
/* A failure leaves the write as begun. */
void ledger_note_reply(const entry_t *entry, int64_t number, const bson_t *reply);
void ledger_close(const entry_t *entry);

void ledger_forget(arena_t *arena, const session_id_t *session);
/* Forgets the sessions that the server has forgotten too. */
void ledger_sweep(void);
int64_t ledger_count(void);

#endif
