/* The raw find, aggregate, count and distinct commands. */
#ifndef APPSHARD_API_COMMAND_READ_H
#define APPSHARD_API_COMMAND_READ_H

#include "server/status.h"

/* A find or a pipeline starts again by itself when the layout changes under it. */
MUST_CHECK status_t command_find_or_aggregate(call_t *call, const bson_t *command,
                                              const bson_t **reply);
MUST_CHECK status_t command_count_or_distinct(call_t *call, const bson_t *command,
                                              const bson_t **reply);

#endif
