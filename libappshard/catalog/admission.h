/* Decides whether a write may begin a new period. Each period costs the server files, so dates that
 * come from outside must not make any number of them.
 *
 * The window is the time from the start of retention, or else from now, to a week ahead. Its
 * periods can always be made, and the others must leave it the files that it needs. A period is
 * stray if it lies after the window, or has expired. At most `max_stray_periods` of those exist at
 * once. */
#ifndef APPSHARD_CATALOG_ADMISSION_H
#define APPSHARD_CATALOG_ADMISSION_H

#include "catalog/open_files.h"
#include "layout/placement.h"

/* The periods outside the window that one write is about to begin. It starts zeroed. */
typedef struct {
    partitions_t partitions[PERIOD_UNITS];
    int64_t strays;
    int64_t files;
    bool has_waited_for_purge;
    bool has_read_server;
    open_files_t server;
} admission_t;

/* Fails with APPSHARD_ERROR_KEY if the period is new and one too many, or is leaving. */
MUST_CHECK status_t admission_add(call_t *call, admission_t *admission, const table_t *table,
                                  int32_t period);
/* Records the periods if any is stray, so that other writers count them. It fails with
 * FAILURE_OVERTAKEN if those have left no room meanwhile. */
MUST_CHECK status_t admission_record(call_t *call, const admission_t *admission);

#endif
