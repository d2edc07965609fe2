/* Rewrites the stages that name another logical collection, such as $lookup and $unionWith. */
#ifndef APPSHARD_READ_SUBPIPELINE_H
#define APPSHARD_READ_SUBPIPELINE_H

#include "catalog/cache.h"
#include "read/stage_reference.h"

/* Sets `pipeline` to the operation's, with each such stage reading the physical collections, and
 * adds the logical ones to `joins`. It refuses a stage that cannot be rewritten. The call may be on
 * an unlisted collection or on a database. */
MUST_CHECK status_t subpipeline_rewrite(call_t *call, const operation_t *op, joins_t *joins,
                                        const bson_t **pipeline);

#endif
