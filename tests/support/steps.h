/* Calls described as documents, so that one description runs on a plain collection and on a
 * layout. steps.c is compiled once for the driver's names and once for the library's.
 *
 * A step names its call in `op`; RUNNERS in steps.c lists them. Its arguments are in `filter`,
 * `doc`, `docs`, `pipeline` and `opts`, and `on` may name another collection than STEP_COLLECTION.
 * A bulk or a transaction has `steps` of its own. */
#ifndef TESTS_SUPPORT_STEPS_H
#define TESTS_SUPPORT_STEPS_H

#include <mongoc/mongoc.h>

#define STEP_COLLECTION "things"

typedef struct side side_t;

/* Where steps run: on a plain collection, or through the library. */
struct side {
    /* Gives {ok, domain, code, message, reply, docs, count, steps}, as far as they apply. */
    bson_t *(*run)(const side_t *side, const bson_t *step);
    mongoc_client_t *client;
    const char *database;
    void *shard;                      /* the appshard_t, for run_on_library() */
    mongoc_client_session_t *session; /* may be NULL */
};

/* The result lasts until json_release(). */
bson_t *run_on_driver(const side_t *side, const bson_t *step);
bson_t *run_on_library(const side_t *side, const bson_t *step);

#endif
