/* What the threads of a process share: the configuration, and what was learned of each logical
 * collection on each deployment. lock_shared() guards all but the configuration. */
#ifndef APPSHARD_CATALOG_ROUTER_H
#define APPSHARD_CATALOG_ROUTER_H

#include "base/map.h"
#include "config/config.h"

#include <appshard.h>
#include <stdatomic.h>

typedef enum { DEPLOYMENT_STANDALONE, DEPLOYMENT_REPLICA_SET, DEPLOYMENT_CLUSTER } deployment_t;

typedef enum {
    COUNTER_TARGETED,
    COUNTER_MULTI_BUCKET,
    COUNTER_SCATTER,
    COUNTER_UNSPLIT,
    COUNTER_COVERED,
    COUNTER_FETCHED,
    COUNTER_INSERTED,
    COUNTER_ERRORS,
    COUNTER_COUNT,
} counter_t;

/* One logical collection on one deployment. It lives as long as its shard. */
typedef struct {
    const layout_t *configured;
    const char *logical;
    struct catalog *catalog;
    _Atomic int64_t counters[COUNTER_COUNT];
    map_t provisioned; /* physical name -> what provision.c knows of it */
    bson_t *behind;    /* documents whose query rows could not be written */
    int64_t warned_at;
    map_t open_cursors[2];
    int64_t open_cursors_age_at;
} collection_state_t;

struct appshard {
    size_t references;
    config_t config;
    bool logs_routes;
    map_t states;
    appshard_t *next; /* among the shards that the program has not destroyed */
};

appshard_t *router_retain(appshard_t *router);
void router_release(appshard_t *router);
/* A collection's name, resolved. */
typedef struct {
    appshard_t *router;
    mongoc_client_t *client;
    const char *database;
    const char *name;
    collection_state_t *state; /* NULL: unlisted */
    const char *table;         /* "", or the query table that was opened by its own name */
} target_t;

/* Does no I/O. The target borrows its arguments. */
target_t target_resolve(appshard_t *router, mongoc_client_t *client, const char *database,
                        const char *name);

/* Makes a binding read its record and its collections anew. */
void catalog_invalidate(collection_state_t *state);

static inline void counter_add(collection_state_t *state, counter_t counter, int64_t amount)
{
    atomic_fetch_add_explicit(&state->counters[counter], amount, memory_order_relaxed);
}

#endif
