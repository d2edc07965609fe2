/* The filters of a guarded update, which make the caller's statement match only chosen documents.
 */
#ifndef APPSHARD_WRITE_PRECONDITION_H
#define APPSHARD_WRITE_PRECONDITION_H

#include "plan/operation.h"
#include "server/call.h"

/* The field in which a search returns each document's precondition_guard(). */
#define GUARD_FIELD "_appshard_guard"

/* Returns the expression that gives a document's guard: its id and the operation's sort fields, and
 * with `with_partition_keys` the partition keys of all tables too. */
const bson_t *precondition_guard(call_t *call, const operation_t *op, bool with_partition_keys);

/* Returns a filter for those of the documents that still match the operation, and still have the
 * guard that they have in GUARD_FIELD. With NULL for `guard`, only their ids count. */
const bson_t *precondition_unchanged(call_t *call, const operation_t *op, const bson_t *guard,
                                     const docs_t *found);
/* Returns a filter for those of an array of ids that still match the operation. */
const bson_t *precondition_ids(call_t *call, const operation_t *op, const bson_t *ids);
/* Returns a filter that matches nothing, but from which an upsert starts as from the operation's
 * own. It has `id` with `imposes_id`. On a cluster it also has `id` for mongos to route by, unless
 * the operation fixes one. */
const bson_t *precondition_none(call_t *call, const operation_t *op, const bson_value_t *id,
                                bool imposes_id);

#endif
