/* Which shard of a MongoDB cluster a physical collection belongs on. */
#ifndef APPSHARD_LAYOUT_ZONES_H
#define APPSHARD_LAYOUT_ZONES_H

#include "layout/placement.h"

/* NULL where none fits. `now` is in milliseconds since 1970. */
const zone_t *zone_of(const layout_t *layout, const table_t *table, partition_t partition,
                      int64_t now);

/* One of its zone's; otherwise one of `shards` that no zone of the table has, if there is any. */
const char *shard_of(arena_t *arena, const layout_t *layout, const table_t *table,
                     partition_t partition, const strings_t *shards, int64_t now);

#endif
