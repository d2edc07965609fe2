/* Finds the collections that hold an operation's answer, which may take a read of its own. */
#ifndef APPSHARD_READ_RESOLVE_H
#define APPSHARD_READ_RESOLVE_H

#include "read/route.h"

/* For most plans these are the plan's own collections. A fetch first reads the matching ids from
 * the query table, and the result is then the log's collections with a filter on those ids. */
MUST_CHECK status_t resolve_collections(call_t *call, const operation_t *op,
                                        const read_plan_t *plan, collection_set_t *collections);

/* Returns the find on the query table with which a fetch starts. */
operation_t resolve_id_query(call_t *call, const operation_t *op, const read_plan_t *plan);

#endif
