/* The `count` and `distinct` commands. Each collection answers the command itself, so that every
 * option keeps its meaning, and the answers are put together. */
#ifndef APPSHARD_READ_COUNT_DISTINCT_H
#define APPSHARD_READ_COUNT_DISTINCT_H

#include "plan/operation.h"
#include "server/call.h"

bool count_distinct_run(call_t *call, const operation_t *op, const bson_t **reply);
/* The command for one physical collection. */
bson_t *count_distinct_command(call_t *call, const operation_t *op, const char *name,
                               const bson_t *filter);

#endif
