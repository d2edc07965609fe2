/* What the front's threads share. The front speaks MongoDB's protocol to programs on its own
 * machine, and passes each command to the library. It has one thread for each connection.
 *
 * A client's session goes to MongoDB under its own id, and a transaction under its own number. So
 * the server judges them as if the client had come itself, also after the front has been started
 * again. */
#ifndef APPSHARD_SERVE_FRONT_H
#define APPSHARD_SERVE_FRONT_H

#include "serve/wire.h"

#include <appshard.h>
#include <stdatomic.h>

enum { SESSION_ID_BYTES = 16 };

typedef struct {
    uint8_t bytes[SESSION_ID_BYTES];
} session_id_t;

/* One reading of shard.ini. A call or a cursor keeps the one that it began with. */
typedef struct {
    appshard_t *router;
    _Atomic int64_t references;
} routing_t;

typedef enum { HELD_CURSOR, HELD_TRANSACTION, HELD_KINDS } held_kind_t;

/* A connection, as far as it outlasts its end in what it has left open. */
typedef struct {
    _Atomic int64_t references;
    _Atomic int64_t held[HELD_KINDS];
    _Atomic bool has_left;
    session_id_t own_session; /* For the commands that come without one. */
} peer_t;

/* One request on its way through the front. */
typedef struct {
    arena_t *arena;
    const request_t *request;
    peer_t *peer;
    routing_t *routing;
    session_id_t session;
} exchange_t;

typedef struct {
    _Atomic int64_t connections;
    _Atomic int64_t commands;
    _Atomic int64_t failures;
    _Atomic int64_t refusals; /* Those for one of the front's limits. */
    _Atomic int64_t merged_batches;
    _Atomic int64_t merged_inserts;
    _Atomic int64_t retries;
    _Atomic int64_t failed_reloads;
} counters_t;

extern counters_t counters;

/* Takes over the router, for all calls from now on. NULL lets go of the last one. */
void routing_replace(appshard_t *router);
routing_t *routing_current(void);
routing_t *routing_retain(routing_t *routing);
void routing_release(routing_t *routing);

peer_t *peer_new(void);
void peer_release(peer_t *peer);

/* Returns the id in hexadecimal digits. */
const char *session_id_text(arena_t *arena, const session_id_t *id);
/* Reads the id of a document such as `lsid`, and returns whether it has one. */
bool session_id_read(const bson_t *lsid, session_id_t *id);
/* The error for a request past one of the front's limits. */
const bson_t *refuse_for_limit(arena_t *arena, const char *what, int64_t limit);

#endif
