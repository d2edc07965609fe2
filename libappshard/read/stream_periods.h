/* A find on a table with periods, in one command.
 *
 * Another process may have begun a period that the catalog lacks, so such a find normally reads the
 * record first. Here the pipeline reads it instead, after the documents. If it is unchanged then,
 * it was unchanged when the call began, and the pipeline has read every period. Where
 * the plan has a shortcut, that is tried first. */
#ifndef APPSHARD_READ_STREAM_PERIODS_H
#define APPSHARD_READ_STREAM_PERIODS_H

#include "read/route.h"
#include "read/stream.h"

/* Sets `stream` to the whole answer, or to NULL if the find must be routed in the usual way. The
 * plan's own table must answer the find. */
MUST_CHECK status_t stream_periods_try(call_t *call, const operation_t *op, const read_plan_t *plan,
                                       stream_t **stream);
/* Returns the request that stands for the operation in an explanation. */
request_use_t stream_periods_explained_as(call_t *call, const operation_t *op,
                                          const read_plan_t *plan);

#endif
