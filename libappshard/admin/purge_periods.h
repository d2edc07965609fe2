/* Removes the expired periods of a layout: their collections, their rows in tables without periods,
 * and their entries in the record. */
#ifndef APPSHARD_ADMIN_PURGE_PERIODS_H
#define APPSHARD_ADMIN_PURGE_PERIODS_H

#include "admin/expiry.h"

/* A dry run only counts the collections. After a failure it can be run again. */
MUST_CHECK status_t purge_expired_periods(purge_t *purge);

#endif
