/* The collStats and validate commands, summed over the collections of the table that was opened. */
#ifndef APPSHARD_DDL_STATS_H
#define APPSHARD_DDL_STATS_H

#include "server/status.h"

MUST_CHECK status_t stats_collect(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t stats_validate(call_t *call, const bson_t *command, const bson_t **reply);

#endif
