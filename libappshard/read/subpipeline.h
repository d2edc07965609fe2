/* Stages that name another collection: $lookup, $unionWith, $graphLookup, $out and $merge. */
#ifndef APPSHARD_READ_SUBPIPELINE_H
#define APPSHARD_READ_SUBPIPELINE_H

#include "plan/operation.h"
#include "server/call.h"

/* Whether a pipeline in this database names a logical collection at any depth. No I/O. */
bool pipeline_names_logical(const config_t *config, const char *database, const bson_t *pipeline);
/* The pipeline with each such stage reading the physical collections; or a refusal. The call may
 * be on an unlisted collection, or on a database, whose name is then empty. */
bool subpipeline_rewrite(call_t *call, const operation_t *op, const bson_t **pipeline);

#endif
