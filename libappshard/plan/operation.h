/* One call on a logical collection, whichever way it came in. It borrows all that it points to. */
#ifndef APPSHARD_PLAN_OPERATION_H
#define APPSHARD_PLAN_OPERATION_H

#include <bson/bson.h>

typedef enum {
    OP_FIND,
    OP_AGGREGATE,
    OP_COUNT,
    OP_DISTINCT,
    OP_INSERT,
    OP_UPDATE,
    OP_DELETE,
    OP_FIND_AND_MODIFY,
} operation_kind_t;

typedef struct {
    operation_kind_t kind;
    const bson_t *filter;
    /* The inserted document, the update or replacement, or the pipeline. A find-and-modify
     * without one removes. */
    const bson_t *body;
    /* Under the server's names: sort, projection, key, collation, hint, upsert, multi, limit... */
    const bson_t *opts;
} operation_t;

bool operation_is_multi(const operation_t *op);
bool operation_removes(const operation_t *op);

#endif
