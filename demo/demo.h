/* What the demo's steps share. It compares three ways to keep the same clicks, which it calls
 * sides. */
#ifndef CLICKLOG_DEMO_H
#define CLICKLOG_DEMO_H

#include "store.h"
#include "usage.h"

#define ONE_COLLECTION "one_collection"
#define LOG_ONLY_COLLECTION "log_only"
#define COVERING_INDEX "covering"

/* What one way of keeping the clicks has cost. */
typedef struct {
    double seconds;
    usage_t usage;
} cost_t;

/* The one collection has a covering index of small pages, and an index on the time. */
typedef enum { SIDE_ONE_COLLECTION, SIDE_SHIPPED, SIDE_LOG_ONLY, SIDE_COUNT } side_id_t;

typedef struct {
    const char *title;
    store_t store;
    cost_t load;           /* of storing both days */
    cost_t night;          /* of removing the first */
    double find_seconds;   /* the median find of four fields */
    double report_seconds; /* the median report on the visitors */
} side_t;

typedef struct {
    appshard_t *router;
    mongoc_client_pool_t *pool;
    mongoc_client_t *client;
    const char *database; /* the demo's own, which it drops at the end */
    click_log_t log;
    side_t sides[SIDE_COUNT];
    bool owns_server;   /* only then does it change a setting of the server */
    bool has_usage;     /* false on mongos, and for a user who may not read the counters */
    bson_error_t error; /* set by each function that takes a demo_t and fails */
} demo_t;

/* From this call on, Ctrl-C and SIGTERM ask the demo to end, so that it can drop its database. */
void demo_catch_interrupts(void);
/* Whether the demo has been asked to end. If so, it sets the demo's error. */
bool demo_interrupted(demo_t *demo);

/* Runs a command in the demo's database with the driver alone, and destroys it. */
bool demo_command(demo_t *demo, bson_t *command);
/* Stores all clicks with a progress line, each as `append` makes it. `seconds` may be NULL. */
bool demo_load(demo_t *demo, const store_t *store,
               void (*append)(const click_log_t *, int64_t, bson_t *), double *seconds);
/* Gives the demo's own server so many times the cache that the full job has for as many clicks. */
bool demo_set_cache(demo_t *demo, int shares);
/* Has the server finish its earlier writes, and returns what it has used so far. Where it refuses
 * either, the demo goes on without `has_usage`. */
usage_t demo_settle(demo_t *demo);

#endif
