/* Pruning for a key that is placed by `bounds`. */
#ifndef APPSHARD_PLAN_PRUNE_RANGES_H
#define APPSHARD_PLAN_PRUNE_RANGES_H

#include "layout/layout.h"
#include "plan/bitset.h"
#include "plan/condition.h"

/* The buckets that may hold a key which meets all of the conditions. */
bitset_t prune_ranges(const table_t *table, const conjunction_t *all);

#endif
