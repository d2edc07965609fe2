/* From a plan to the physical collections that a call reads or changes. */
#ifndef APPSHARD_READ_ROUTE_H
#define APPSHARD_READ_ROUTE_H

#include "plan/read_plan.h"
#include "plan/read_request.h"
#include "server/call.h"

/* Plans the call over the stored layout. */
bool route_plan(call_t *call, const operation_t *op, read_plan_t *plan);
/* The collections that a plan starts from. Reads the record again if periods may be new. */
bool route_start(call_t *call, const read_plan_t *plan, collection_set_t *collections);
/* The collections that hold the answer. For a fetch it reads the ids from the query table, and
 * the scope is the log's, with a filter that names them. */
bool route_collections(call_t *call, const operation_t *op, const read_plan_t *plan,
                       collection_set_t *collections);
/* The find for the ids, with which a fetch starts. */
operation_t route_fetch_of(call_t *call, const operation_t *op, const read_plan_t *plan);

bool route_request(call_t *call, const operation_t *op, const collection_set_t *collections,
                   bool tagged, read_request_t *request);

/* All of the above, for a find or a pipeline of the caller's. */
bool route_read(call_t *call, const operation_t *op, read_request_t *request);

/* A table's collections that can match, whatever the policy on scattering. */
bool route_table(call_t *call, const table_t *table, const bson_t *filter,
                 collection_set_t *collections);
#endif
