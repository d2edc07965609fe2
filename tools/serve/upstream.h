/* The front's side towards MongoDB: a pool of clients, each lent for one command or one
 * transaction. */
#ifndef APPSHARD_SERVE_UPSTREAM_H
#define APPSHARD_SERVE_UPSTREAM_H

#include "serve/front.h"

/* What MongoDB said of itself when the front started. */
typedef struct {
    bool is_standalone;
    bool is_cluster;
    int32_t wire_version;
} server_facts_t;

/* Borrows the pool. It fails if no server answers. */
bool upstream_start(mongoc_client_pool_t *pool, bson_error_t *error);
const server_facts_t *upstream_facts(void);

/* A pooled client, with a driver's session that passes for the client's own. */
typedef struct {
    mongoc_client_t *client;
    mongoc_client_session_t *session; /* It may be NULL. */
    session_id_t drivers_id;          /* The driver gets these two back as they were. */
    int64_t drivers_number;
    uint32_t server_id; /* Where commands go, or 0 to let the driver choose. */
} link_t;

/* The functions that return a reply here return NULL where they succeed. */

link_t link_open(void);
/* `after_cluster_time` makes the session's reads wait for that time. It may be of no type. */
const bson_t *link_join_session(arena_t *arena, link_t *link, const session_id_t *id,
                                bson_value_t after_cluster_time);
/* Joins the session anew, without a time to wait for. */
const bson_t *link_rejoin_session(arena_t *arena, link_t *link, const session_id_t *id);
/* Makes the link's next command begin the client's transaction. `level` may be NULL. */
const bson_t *link_begin_transaction(arena_t *arena, link_t *link, int64_t number,
                                     const char *level);
/* Chooses the server by the request's read preference, where later commands must reach the same
 * one. */
const bson_t *link_choose_server(link_t *link, const exchange_t *exchange);
/* Any transaction stays as it is on the server. */
void link_close(link_t *link);

/* Whether the library answers the request itself, and does not pass it on. */
bool upstream_routes(const exchange_t *exchange);
/* Runs a command in the request's database, and returns the reply for the client. */
const bson_t *link_run(link_t *link, const exchange_t *exchange, const bson_t *command);

#endif
