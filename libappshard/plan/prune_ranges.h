/* Prunes the buckets of a key that is placed by `bounds`. */
#ifndef APPSHARD_PLAN_PRUNE_RANGES_H
#define APPSHARD_PLAN_PRUNE_RANGES_H

#include "layout/layout.h"
#include "plan/bitset.h"
#include "plan/condition.h"

/* Returns the buckets that may hold a key which meets all of the conditions. The caller handles the
 * conjunction's alternatives. */
bitset_t prune_ranges(const table_t *table, const conjunction_t *conjunction);

#endif
