/* Finds the collections that hold an operation's answer, which may take a read of its own. */
#ifndef APPSHARD_READ_RESOLVE_H
#define APPSHARD_READ_RESOLVE_H

#include "read/route.h"

/* For most plans these are the plan's own collections. A fetch first reads the matching ids from
 * the query table, and the result is then the log's collections with a filter on those ids. */
MUST_CHECK status_t resolve_collections(call_t *call, const operation_t *op,
                                        const read_plan_t *plan, collection_set_t *collections);

/* A fetch's ids may be out of date by the time that the log is read; see read/fetch.h. So whoever
 * reads a resolved set without a stream passes on its answer only after this. The answer shows that
 * at least `matches` documents matched. If `is_stale` is set, the set is new and must be read. */
MUST_CHECK status_t resolve_recheck(call_t *call, int64_t matches, collection_set_t *collections,
                                    bool *is_stale);
/* The same for a request, which has given these first results. */
MUST_CHECK status_t resolve_recheck_request(call_t *call, const docs_t *results,
                                            read_request_t *request, bool *is_stale);

#endif
