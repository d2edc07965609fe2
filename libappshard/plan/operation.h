/* An operation is one call on a logical collection, whether it came as a function or as a raw
 * command. It borrows all that it points to. */
#ifndef APPSHARD_PLAN_OPERATION_H
#define APPSHARD_PLAN_OPERATION_H

#include "base/arena.h"

/* Code compares these by order: the reads come first, and the writes with a filter last. */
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
     * that removes has none. */
    const bson_t *body;
    /* The options have the server's names, such as sort, projection, key, hint, upsert or multi. */
    const bson_t *opts;
} operation_t;

/* Returns a copy that lives in the arena. It borrows the same documents. */
operation_t *operation_copy(arena_t *arena, const operation_t *op);

bool operation_is_read(const operation_t *op);
/* Whether it is an update or a delete of every match. */
bool operation_is_multi(const operation_t *op);
/* Whether it is a delete, or a find-and-modify that removes. */
bool operation_removes(const operation_t *op);

/* libbson validates a document by recursion, so a very deep one would overrun the stack. This depth
 * is still far from that. */
enum { MAX_DEPTH_FOR_DRIVER = 1000 };

/* Fails with a refusal if a part of the operation nests more than `depth` levels. */
bool operation_check_depth(const operation_t *op, size_t depth, bson_error_t *error);

#endif
