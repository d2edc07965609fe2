#include "layout/zones.h"

#include "base/doc.h"
#include "layout/names.h"
#include "layout/period.h"

static bool fits(const zone_t *zone, const table_t *table, partition_t partition, int64_t now)
{
    const bool new_enough =
        zone->newest_periods == 0 ||
        (table->period != PERIOD_NONE &&
         partition.period > period_of(table->period, now) - zone->newest_periods);
    return strcmp(zone->table, table->name) == 0 && partition.bucket >= zone->first_bucket &&
           partition.bucket <= zone->last_bucket &&
           (zone->values.count == 0 ||
            strings_contain(&zone->values, value_label(table, partition.value))) &&
           new_enough;
}

const zone_t *zone_of(const layout_t *layout, const table_t *table, partition_t partition,
                      int64_t now)
{
    VEC_EACH (i, layout->zones) {
        if (fits(&layout->zones.items[i], table, partition, now)) {
            return &layout->zones.items[i];
        }
    }
    return NULL;
}

static strings_t unclaimed(arena_t *arena, const layout_t *layout, const table_t *table,
                           const strings_t *shards)
{
    strings_t rest = {0};
    VEC_EACH (i, *shards) {
        bool claimed = false;
        VEC_EACH (z, layout->zones) {
            const zone_t *zone = &layout->zones.items[z];
            claimed = claimed || (strcmp(zone->table, table->name) == 0 &&
                                  strings_contain(&zone->shards, shards->items[i]));
        }
        if (!claimed) {
            VEC_PUSH(arena, rest, shards->items[i]);
        }
    }
    return rest.count > 0 ? rest : *shards;
}

/* Neighbours go to different shards, since char-sums crowd in runs of buckets. */
const char *shard_of(arena_t *arena, const layout_t *layout, const table_t *table,
                     partition_t partition, const strings_t *shards, int64_t now)
{
    const zone_t *zone = zone_of(layout, table, partition, now);
    const strings_t choices = zone ? zone->shards : unclaimed(arena, layout, table, shards);
    return choices.items[((size_t)partition.bucket + partition.value + (uint32_t)partition.period) %
                         choices.count];
}
