/* The rungs from one wide collection to the buckets. Each holds the same clicks. */
#ifndef CLICKLOG_LADDER_H
#define CLICKLOG_LADDER_H

#include "clicks.h"

#include <appshard.h>

typedef struct {
    appshard_t *shard;
    mongoc_client_pool_t *pool;
    mongoc_client_t *client;
    const char *database;
    click_log_t log;
    bson_error_t error;
} demo_t;

/* Whether Ctrl-C or the like has asked the demo to end; if so, that is its error. */
bool demo_interrupted(demo_t *demo);

/* The configuration of every rung, for bson_free(). The buckets have the hash and the count of
 * the first query table of `users`, if that is hashed. */
char *ladder_configuration(const appshard_t *users, const char *database);
/* The four fields that a find by uid needs. */
bson_t *ladder_find_options(void);
/* Builds the lower rungs from the loaded clicks, times each, and prints the table. */
bool ladder_climb(demo_t *demo);

#endif
