/* Removes the recorded periods that are empty and lie far in the future. */
#ifndef APPSHARD_ADMIN_FAR_PERIODS_H
#define APPSHARD_ADMIN_FAR_PERIODS_H

#include "admin/expiry.h"
#include "ddl/make_tables.h"

/* Removes each recorded period that lies beyond those ahead and has no document, as a stray date
 * leaves one. It reports their count as `empty_periods`. A dry run only counts. */
MUST_CHECK status_t far_periods_remove_empty(purge_t *purge, coming_t ahead);

#endif
