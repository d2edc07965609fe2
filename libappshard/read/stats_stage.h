/* Answers a pipeline that starts with `$collStats` or `$indexStats` on a split table. The stage
 * runs on each collection, and the rest of the pipeline on the sums. */
#ifndef APPSHARD_READ_STATS_STAGE_H
#define APPSHARD_READ_STATS_STAGE_H

#include "layout/layout.h"
#include "server/status.h"

bool stats_stage_leads(const bson_t *pipeline);
/* Gives stages that yield what the first one would on one collection, and the collection to run
 * them on. */
MUST_CHECK status_t stats_stage_replace(call_t *call, const table_t *table, const bson_t *stage,
                                        list_t *stages, const char **collection);

#endif
