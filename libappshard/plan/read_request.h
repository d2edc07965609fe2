/* What to ask of the server for a find or a pipeline, once its collections are known. */
#ifndef APPSHARD_PLAN_READ_REQUEST_H
#define APPSHARD_PLAN_READ_REQUEST_H

#include "plan/operation.h"
#include "plan/union.h"

typedef enum {
    SHAPE_FIND,     /* one find */
    SHAPE_PIPELINE, /* one aggregate */
    SHAPE_CHAIN,    /* a find on each collection in turn: for what only a find can do */
    SHAPE_LOCATED,  /* the same, sorted: a pipeline orders the ids, and a find fetches each */
} shape_t;

typedef struct {
    bool in_transaction;
    bool in_facet;
    bool tagged;       /* each result gets SOURCE_FIELD; the projection must list what it keeps */
    bool index_covers; /* the server may answer from one of the layout's indexes alone */
    bool hint_skips;   /* the hinted index leaves documents out, or may */
} circumstances_t;

typedef struct {
    shape_t shape;
    scope_t scope;
    const operation_t *op;
    bool tagged;
    const bson_t *find_opts;
    /* The server may answer from an index alone, which holds null for a missing field. So the
     * answer stands only if it has no null; otherwise ask again after request_read_documents(). */
    bool may_be_quick;
    const bson_t *pipeline;
    const bson_t *pipeline_opts;
    int64_t skip; /* what a chain applies itself; a limit of 0 is none */
    int64_t limit;
    bool malformed; /* an option has the wrong type, which the server should be asked to say */
} request_t;

bool request_make(scratch_t *scratch, const operation_t *op, const scope_t *scope,
                  circumstances_t circumstances, request_t *request, bson_error_t *error);

/* The options that every read of one call shares. */
bson_t *shared_read_options(scratch_t *scratch, const bson_t *opts);

/* Makes the server read each document, whatever its indexes hold. */
void request_read_documents(scratch_t *scratch, request_t *request);

/* The one command that answers the request; of a chain, the first. */
const bson_t *request_command(scratch_t *scratch, const request_t *request);

#endif
