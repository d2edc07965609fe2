/* collStats and validate, summed over the collections of the table that was opened. */
#ifndef APPSHARD_DDL_STATS_H
#define APPSHARD_DDL_STATS_H

#include "server/call.h"

bool stats_collect(call_t *call, const bson_t *command, const bson_t **reply);
bool stats_validate(call_t *call, const bson_t *command, const bson_t **reply);

#endif
