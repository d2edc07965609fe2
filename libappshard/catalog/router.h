/* The router, which the public header calls appshard_t: the configuration, and what the process has
 * learned of each logical collection. Threads share it. global_lock() guards all of it but the
 * configuration and the counters. */
#ifndef APPSHARD_CATALOG_ROUTER_H
#define APPSHARD_CATALOG_ROUTER_H

#include "base/map.h"
#include "catalog/record.h"
#include "config/config.h"
#include "server/status.h"

#include <stdatomic.h>
#include <sys/queue.h>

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

/* What a process knows of one collection's intents. See write/intent.h and write/recovery.h. */
typedef struct {
    uint32_t fork_generation;
    bson_oid_t spares[16]; /* These intents are finished, and the next writes may overwrite them. */
    size_t spare_count;
    int64_t next_recovery_at;
    bool has_recovered;
    bool has_own_work; /* A write of this process has left rows behind. */
    uint32_t failed_recoveries;
} intent_state_t;

enum { CACHE_OF_PRIMARY, CACHE_OF_ANY_MEMBER, CACHE_SLOTS };

/* One logical collection on one deployment. A state that no target holds is idle. The router keeps
 * a bounded number of those, because a `*` namespace can match any number of names. */
typedef struct collection_state {
    const layout_t *configured;
    const char *logical;
    char *key; /* Its key in the router's map. */
    size_t references;
    TAILQ_ENTRY(collection_state) idle_link;
    struct catalog *catalogs[CACHE_SLOTS]; /* The latest that any call has read, or NULL. */
    uint64_t lock_seen; /* The last lock and heartbeat that a call has waited for. */
    int64_t lock_is_silent_at;
    _Atomic int64_t counters[COUNTER_COUNT];
    map_t provisioned; /* What catalog/provisioned.c knows of each physical collection, by name. */
    map_t listed_periods; /* The set of periods that it has compared with the record's digests. */
    map_t owned;          /* The set of names that catalog/ownership.c has checked. */
    intent_state_t intents;
    _Atomic bool has_met_arbiter; /* See restart_note_arbiter(). */
    _Atomic bool has_warned_of_layout;
    _Atomic bool has_warned_of_view;
    int64_t scatter_warned_at;
    int64_t union_warned_at;
} collection_state_t;

/* See appshard_use_pool(). */
typedef struct {
    mongoc_client_pool_t *clients;
    uint32_t workers;
    bool serves_sessions; /* No session of the program's reads at a snapshot. */
} read_pool_t;

struct appshard {
    size_t references;
    read_pool_t pool;
    config_t config;
    bool logs_routes;
    /* Finishes or undoes the operation that holds the lock of this record, and has fallen silent.
     * Those operations lie in higher layers. A failure leaves the lock to the next caller. */
    void (*mend_lock)(const target_t *target, const record_t *record);
    map_t states; /* Each collection_state_t, by deployment and namespace. */
    TAILQ_HEAD(, collection_state) idle_states; /* The one that has been idle longest is first. */
    size_t idle_count;
    appshard_t *next; /* The next among the routers that the program has not destroyed. */
};

appshard_t *router_retain(appshard_t *router);
/* Frees the router with its last reference. It takes NULL. */
void router_release(appshard_t *router);

/* The preload library makes a router even from a shard.ini that is wrong. This gives its error. */
MUST_CHECK status_t router_check_config(call_t *call);

/* Looks the name up in the configuration, without I/O. The target borrows the client and the names.
 * It holds the router and the collection's state until target_release(). */
target_t target_resolve(appshard_t *router, mongoc_client_t *client, const char *database,
                        const char *name);
/* The target of a call on a database as a whole. It too needs target_release(). */
target_t target_of_database(appshard_t *router, mongoc_client_t *client, const char *database);
/* The refusal of a write to a name that config_reserves(). */
RETURNS_FAILURE status_t target_refuse_reserved(call_t *call, const char *name);
/* Adds a hold, for a copy of the target that may outlive the original. */
void target_retain(const target_t *target);
void target_release(const target_t *target);

/* Makes the next call read the record, and check each physical collection, anew. */
void catalog_invalidate(collection_state_t *state);
/* Makes it check only the collections anew. The caller holds global_lock(). */
void state_forget_collections(collection_state_t *state);

static inline void counter_add(collection_state_t *state, counter_t counter, int64_t amount)
{
    atomic_fetch_add_explicit(&state->counters[counter], amount, memory_order_relaxed);
}

#endif
