/* Matches partitions to zones, and deals them out over the shards. */
#include "layout/zones.h"

#include "base/doc.h"
#include "layout/names.h"
#include "layout/period.h"

static bool zone_holds(const zone_t *zone, const table_t *table, partition_t partition, int64_t now)
{
    if (strcmp(zone->table, table->name) != 0) {
        return false;
    }
    if (partition.bucket < zone->first_bucket || partition.bucket > zone->last_bucket) {
        return false;
    }
    if (zone->values.count > 0 &&
        !strings_contain(&zone->values, value_label(table, partition.value))) {
        return false;
    }
    if (zone->newest_periods == 0) {
        return true;
    }
    return table->period != PERIOD_NONE &&
           partition.period > period_of(table->period, now) - zone->newest_periods;
}

const zone_t *zone_of(const layout_t *layout, const table_t *table, partition_t partition,
                      int64_t now)
{
    VEC_EACH (i, layout->zones) {
        if (zone_holds(&layout->zones.items[i], table, partition, now)) {
            return &layout->zones.items[i];
        }
    }
    return NULL;
}

static bool shard_is_in_a_zone(const layout_t *layout, const table_t *table, const char *shard)
{
    VEC_EACH (i, layout->zones) {
        const zone_t *zone = &layout->zones.items[i];
        if (strcmp(zone->table, table->name) == 0 && strings_contain(&zone->shards, shard)) {
            return true;
        }
    }
    return false;
}

/* Returns the shards that no zone of the table names, or all of them if there is no such shard. */
static strings_t shards_outside_zones(arena_t *arena, const layout_t *layout, const table_t *table,
                                      const strings_t *shards)
{
    strings_t outside = {0};
    VEC_EACH (i, *shards) {
        if (!shard_is_in_a_zone(layout, table, shards->items[i])) {
            VEC_PUSH(arena, outside, shards->items[i]);
        }
    }
    return outside.count > 0 ? outside : *shards;
}

const char *partition_shard(arena_t *arena, const layout_t *layout, const table_t *table,
                            partition_t partition, const strings_t *shards, int64_t now)
{
    const zone_t *zone = zone_of(layout, table, partition, now);
    const strings_t choices =
        zone ? zone->shards : shards_outside_zones(arena, layout, table, shards);
    /* The char-sums of similar keys crowd into runs of buckets. So neighbouring partitions go to
     * different shards. */
    const size_t turn = (size_t)partition.bucket + partition.value + (uint32_t)partition.period;
    return choices.items[turn % choices.count];
}
