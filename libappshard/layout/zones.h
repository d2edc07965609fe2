/* Decides which shard of a MongoDB cluster a partition belongs on. */
#ifndef APPSHARD_LAYOUT_ZONES_H
#define APPSHARD_LAYOUT_ZONES_H

#include "layout/placement.h"

/* Returns the first zone that the partition fits, or NULL. `now` is in milliseconds since 1970. */
const zone_t *zone_of(const layout_t *layout, const table_t *table, partition_t partition,
                      int64_t now);

/* Returns one of the shards of the partition's zone. For a partition in no zone it returns one of
 * `shards`, which must not be empty, and prefers those that no zone of the table names. */
const char *partition_shard(arena_t *arena, const layout_t *layout, const table_t *table,
                            partition_t partition, const strings_t *shards, int64_t now);

#endif
