/* Looks into the collections that migrations have retired. No call changes them, so they keep what
 * has since been deleted, until a clean-up drops them. */
#ifndef APPSHARD_ADMIN_RETIRED_H
#define APPSHARD_ADMIN_RETIRED_H

#include "server/status.h"

/* Appends their number as `collections`, and their size with indexes as `disk_bytes`. */
MUST_CHECK status_t retired_report(call_t *call, bson_t *report);

/* Counts those that hold a match of the filter. A query table's collection whose rows lack the
 * filter's fields may hold the row of a match, and counts unless it is empty. */
MUST_CHECK status_t retired_count_holding(call_t *call, const bson_t *filter, int64_t *holding);

#endif
