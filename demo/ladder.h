/* The demo's comparison of ways to store the same clicks. It calls them the rungs of a ladder,
 * which leads from one wide collection without an index up to a narrow query table in buckets. */
#ifndef CLICKLOG_LADDER_H
#define CLICKLOG_LADDER_H

#include "clicks.h"

#include <appshard.h>

typedef struct {
    appshard_t *router;
    mongoc_client_pool_t *pool;
    mongoc_client_t *client;
    const char *database; /* the demo's own, which it drops at the end */
    click_log_t log;
    bson_error_t error; /* set by each function that takes a demo_t and fails */
} demo_t;

/* Whether Ctrl-C or SIGTERM has asked the demo to end. If so, it sets the demo's error. */
bool demo_interrupted(demo_t *demo);

/* The configuration of every rung, for bson_free(). The buckets have the hash and the count of
 * the first query table of `model`, if that is hashed. */
char *ladder_configuration(const appshard_t *model, const char *database);
/* The options of every timed find, for bson_destroy(): a projection of the four narrow fields. */
bson_t *ladder_find_options(void);
/* Builds the other rungs from the loaded clicks, times the same finds on each, and prints the
 * table. It replaces the demo's router on the way. */
bool ladder_climb(demo_t *demo);

#endif
