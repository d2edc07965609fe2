/* Brings rows up to the log where no list of their documents exists. */
#ifndef APPSHARD_WRITE_RESYNC_H
#define APPSHARD_WRITE_RESYNC_H

#include "server/status.h"

/* Reads the documents or rows of one physical collection that match the filter, and makes all rows
 * with their ids equal to the log. */
MUST_CHECK status_t resync_matches(call_t *call, const char *name, const bson_t *filter);

#endif
