/* The cursors and transactions that clients have open. A client may go on with one on any
 * connection.
 *
 * Each counts against the connection that opened it, so that no client can take them all. When the
 * table is full, those of connections that have ended make room. */
#ifndef APPSHARD_SERVE_HELD_H
#define APPSHARD_SERVE_HELD_H

#include "serve/front.h"

typedef struct held held_t;

/* The first member of a cursor or a transaction. The owner sets only `kind`, `close` and
 * `never_expires`. */
struct held {
    held_kind_t kind;
    void (*close)(held_t *held); /* Ends it on the server, and frees it. */
    bool never_expires;
    char *key;
    peer_t *opener;
    int64_t idle_since;
    bool is_taken;
    held_t *next_to_close;
};

/* Returns the refusal if the connection may open no other of this kind, and otherwise NULL. */
const bson_t *held_check_room(const exchange_t *exchange, held_kind_t kind);
/* Adds one, as taken by the caller. It fails if the key is in use. */
bool held_add(held_t *held, const char *key, peer_t *opener);
/* Waits until no other request has it. Returns NULL if there is none under the key. */
held_t *held_take(held_kind_t kind, const char *key);
void held_put_back(held_t *held);
/* Takes one that the caller has taken out of the table, and does not close it. */
void held_remove(held_t *held);

/* Closes those that have been idle for too long, or all that are idle. */
void held_sweep(bool closes_all);
int64_t held_count(held_kind_t kind);

#endif
