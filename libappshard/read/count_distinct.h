/* The `count` and `distinct` commands. Each physical collection answers the command itself, so that
 * every option keeps its meaning, and the answers are then combined. */
#ifndef APPSHARD_READ_COUNT_DISTINCT_H
#define APPSHARD_READ_COUNT_DISTINCT_H

#include "plan/operation.h"
#include "server/status.h"

MUST_CHECK status_t count_distinct_run(call_t *call, const operation_t *op, const bson_t **reply);

/* Returns the command for one physical collection. `filter` may be NULL. */
bson_t *count_distinct_command(call_t *call, const operation_t *op, const char *name,
                               const bson_t *filter);

#endif
