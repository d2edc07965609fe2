/* Routing: plans an operation under the call's catalog, and names the physical collections. The
 * decisions themselves are in plan/, which does no I/O. Results live in the call's arena. */
#ifndef APPSHARD_READ_ROUTE_H
#define APPSHARD_READ_ROUTE_H

#include "plan/read_plan.h"
#include "plan/read_request.h"
#include "server/status.h"

/* Chooses the server, opens the catalog, plans the caller's operation, and counts and logs the
 * plan. */
MUST_CHECK status_t route_plan(call_t *call, const operation_t *op, read_plan_t *plan);

/* Counts and logs a plan that was made without route_plan(). */
void route_note_plan(call_t *call, const operation_t *op, const read_plan_t *plan);

/* Names the collections of the plan's own table, in the periods that the catalog knows. */
collection_set_t route_known_collections(call_t *call, const read_plan_t *plan);
/* Fails if one of those is not the layout's; see catalog/ownership.h. */
MUST_CHECK status_t route_check_ownership(call_t *call, const read_plan_t *plan,
                                          const collection_set_t *collections);
/* Does both, but first reads the record again if the plan may reach a period that is newer than the
 * catalog. */
MUST_CHECK status_t route_plan_collections(call_t *call, const read_plan_t *plan,
                                           collection_set_t *collections);
/* Names the collections of one table in which a filter can match, whatever `scatter` says. */
MUST_CHECK status_t route_table(call_t *call, const table_t *table, const bson_t *filter,
                                collection_set_t *collections);

typedef enum {
    REQUEST_PLAIN,
    REQUEST_TAGGED,       /* Each result names its physical collection in SOURCE_FIELD. */
    REQUEST_SINGLE_BATCH, /* See request_flags_t. */
    REQUEST_ONE_COMMAND,  /* The request is sent or explained as it is, or becomes a stage. */
    REQUEST_IN_FACET,     /* The request becomes a stage inside a $facet. */
    REQUEST_IDS,          /* The results go into the filter of another read. */
} request_use_t;

/* Builds what to ask of the server for a find or a pipeline on those collections. The request has
 * its own copy of `op`. */
MUST_CHECK status_t route_request(call_t *call, const operation_t *op,
                                  const collection_set_t *collections, request_use_t use,
                                  read_request_t *request);

/* Refuses one pipeline over more collections than `max_union`, and warns of a large one. */
MUST_CHECK status_t route_check_union(call_t *call, const collection_set_t *collections);

/* One of the layout's indexes may have the key pattern of one of the program's, and the server
 * rejects a hint that fits both. This replaces such an operation with one that names the program's
 * index. */
MUST_CHECK status_t route_name_hint(call_t *call, const operation_t **op);
/* Returns the index that the operation hints, if every collection of the table has it; or NULL. */
const bson_t *route_hinted_index(call_t *call, const operation_t *op, const table_t *table);
/* Logs a warning, at most once a minute, where `scatter` asks for one. */
void route_warn_of_scatter(call_t *call, const read_plan_t *plan);

#endif
