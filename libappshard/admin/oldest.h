/* Finds how old the oldest document is, at a cost that a monitor can pay every minute. */
#ifndef APPSHARD_ADMIN_OLDEST_H
#define APPSHARD_ADMIN_OLDEST_H

#include "server/status.h"

/* Appends `oldest`, with its time as `at`, and `age_seconds`. Where only a long scan could tell the
 * time, it gives the start of the document's period, and `exact` is false. It appends nothing
 * without a time field or a dated document, or where a log without periods would need that scan. */
MUST_CHECK status_t oldest_report(call_t *call, bson_t *report);

#endif
