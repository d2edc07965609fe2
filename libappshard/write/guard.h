/* A document's guard is what a search reads of it, and what must be unchanged when the write comes.
 * These filters make the caller's statement match only such documents, or none. */
#ifndef APPSHARD_WRITE_GUARD_H
#define APPSHARD_WRITE_GUARD_H

#include "plan/operation.h"
#include "server/call.h"

/* The field in which a search returns each document's guard_expression(). */
#define GUARD_FIELD "_appshard_guard"

/* Returns the expression that gives a document's guard: its id and the operation's sort fields, and
 * with `with_partition_keys` the partition keys of all tables too. */
const bson_t *guard_expression(call_t *call, const operation_t *op, bool with_partition_keys);

/* Returns a filter for those of the documents that still match the operation, and still have the
 * guard that they have in GUARD_FIELD. With NULL for `guard`, only their ids count. */
const bson_t *guard_unchanged(call_t *call, const operation_t *op, const bson_t *guard,
                              const docs_t *found);
/* Returns a filter that matches nothing, but from which an upsert starts as from the operation's
 * own. It has `id` with `imposes_id`. On a cluster it also has `id` for mongos to route by, unless
 * the operation fixes one. */
const bson_t *guard_none(call_t *call, const operation_t *op, const bson_value_t *id,
                         bool imposes_id);

#endif
