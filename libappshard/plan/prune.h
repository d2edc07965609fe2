/* Pruning finds the partitions of a table in which a filter can match.
 *
 * The guarantee: every document that matches lies in a partition that is kept. Too many may be
 * kept, but never too few. `$and` intersects, which is sound because a partition key field is never
 * an array. `$or` unites, and what is not understood keeps all. For a table keyed on uid,
 *
 *     {$or: [{uid: "a"}, {uid: {$in: ["b", "c"]}}], v: {$ne: 1}}
 *
 * keeps the buckets {97} + {98, 99}, intersected with all buckets for `v`. */
#ifndef APPSHARD_PLAN_PRUNE_H
#define APPSHARD_PLAN_PRUNE_H

#include "layout/period.h"
#include "layout/placement.h"
#include "plan/bitset.h"

/* What is kept on each axis. Every combination of the three is a kept partition. */
typedef struct {
    bitset_t buckets;
    bitset_t values;
    int32_t first_period; /* The dated periods are one range, with both ends included. */
    int32_t last_period;
    bool undated;
    bool keyed; /* Every branch of the filter has a usable condition on the table's key. */
} prune_result_t;

/* `collated` says that the filter compares text under a collation. The result does not point into
 * the arena. */
prune_result_t prune_table(arena_t *arena, const table_t *table, const bson_t *filter,
                           bool collated);
/* Returns the kept partitions of the periods that exist, in order. There may be none. */
partitions_t pruned_partitions(arena_t *arena, const table_t *table, const prune_result_t *pruned,
                               const periods_t *periods);
/* Whether every kept period is among these, so that a newer list of periods would add nothing. */
bool pruned_within_periods(const prune_result_t *pruned, const periods_t *periods);
/* Returns how many partitions of each period are kept. */
uint32_t pruned_partitions_per_period(const prune_result_t *pruned);
/* Whether the table has several buckets, and all of them are kept. */
bool pruned_has_every_bucket(const table_t *table, const prune_result_t *pruned);

#endif
