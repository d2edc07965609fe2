/* Mends what a TTL index leaves behind when it is dropped or given more time. */
#ifndef APPSHARD_DDL_TTL_END_H
#define APPSHARD_DDL_TTL_END_H

#include "server/status.h"

/* The server may have deleted a document and not yet its rows, or the other way round, and now will
 * not. This makes the rows of all that has expired under the array's indexes equal to the log. */
MUST_CHECK status_t ttl_end_sync_rows(call_t *call, const bson_t *former_indexes);

#endif
