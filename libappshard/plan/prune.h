/* Which partitions of a table a filter can match in.
 *
 * The guarantee: every document that matches lies in a reached partition. It may be too many, never
 * too few. `$and` intersects, which is sound because a partition key field is never an array; `$or`
 * unites; and what is not understood reaches all. For a table keyed on uid,
 *
 *     {$or: [{uid: "a"}, {uid: {$in: ["b", "c"]}}], v: {$ne: 1}}
 *
 * reaches {97} + {98, 99}, intersected with everything for `v`. */
#ifndef APPSHARD_PLAN_PRUNE_H
#define APPSHARD_PLAN_PRUNE_H

#include "layout/period.h"
#include "layout/placement.h"
#include "plan/bitset.h"

typedef struct {
    bitset_t buckets;
    bitset_t values;
    int32_t first_period;
    int32_t last_period;
    bool undated;
    bool keyed; /* every match is tied to the table's key */
} prune_result_t;

prune_result_t prune_table(arena_t *arena, const table_t *table, const bson_t *filter,
                           bool collated);
/* The reached partitions among the periods that exist, in order; perhaps none. */
partitions_t pruned_partitions(arena_t *arena, const table_t *table, const prune_result_t *pruned,
                               const periods_t *periods);
/* Whether all of the reached periods are among these, so that a newer list would add nothing. */
bool pruned_within_periods(const prune_result_t *pruned, const periods_t *periods);
bool pruned_has_every_bucket(const table_t *table, const prune_result_t *pruned);

#endif
