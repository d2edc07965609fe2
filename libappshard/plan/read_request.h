/* What to ask of the server for a find or a pipeline, once its collections are known. */
#ifndef APPSHARD_PLAN_READ_REQUEST_H
#define APPSHARD_PLAN_READ_REQUEST_H

#include "plan/operation.h"
#include "plan/union.h"

typedef enum {
    READ_FIND,            /* one find */
    READ_PIPELINE,        /* one aggregate */
    READ_CONCAT,          /* a find on each collection in turn: for what only a find can do */
    READ_SORT_THEN_FETCH, /* the same, sorted: a pipeline orders the ids, and a find fetches each */
} read_strategy_t;

typedef struct {
    bool in_transaction;
    bool in_facet;
    bool tagged;       /* each result gets SOURCE_FIELD; the projection must list what it keeps */
    bool index_covers; /* the server may answer from one of the layout's indexes alone */
    bool hint_skips;   /* the hinted index leaves documents out, or may */
} request_flags_t;

typedef struct {
    read_strategy_t strategy;
    collection_set_t collections;
    const operation_t *op;
    bool tagged;
    const bson_t *find_opts;
    /* The server may answer from an index alone, which holds null for a missing field. So the
     * answer stands only if it has no null; otherwise ask again after request_read_documents(). */
    bool may_be_index_only;
    const bson_t *pipeline;
    const bson_t *pipeline_opts;
    int64_t skip; /* what a chain applies itself; a limit of 0 is none */
    int64_t limit;
    bool malformed; /* an option has the wrong type, which the server should be asked to say */
} read_request_t;

bool request_make(arena_t *arena, const operation_t *op, const collection_set_t *collections,
                  request_flags_t flags, read_request_t *request, bson_error_t *error);

/* The options that every read of one call shares. */
bson_t *shared_read_options(arena_t *arena, const bson_t *opts);

/* Makes the server read each document, whatever its indexes hold. */
void request_read_documents(arena_t *arena, read_request_t *request);

/* The one command that answers the request; of a chain, the first. */
const bson_t *request_command(arena_t *arena, const read_request_t *request);

#endif
