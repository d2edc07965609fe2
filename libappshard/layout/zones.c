#include "layout/zones.h"

#include "base/doc.h"
#include "layout/names.h"
#include "layout/period.h"

static bool fits(const zone_t *zone, const table_t *table, cell_t cell, int64_t now)
{
    const bool new_enough = zone->newest_periods == 0 ||
                            (table->period != PERIOD_NONE &&
                             cell.period > period_of(table->period, now) - zone->newest_periods);
    return strcmp(zone->table, table->name) == 0 && cell.bucket >= zone->first_bucket &&
           cell.bucket <= zone->last_bucket &&
           (zone->values.count == 0 ||
            strings_contain(&zone->values, value_label(table, cell.value))) &&
           new_enough;
}

const zone_t *zone_of(const layout_t *layout, const table_t *table, cell_t cell, int64_t now)
{
    VEC_EACH (i, layout->zones) {
        if (fits(&layout->zones.items[i], table, cell, now)) {
            return &layout->zones.items[i];
        }
    }
    return NULL;
}

static strings_t unclaimed(scratch_t *scratch, const layout_t *layout, const table_t *table,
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
            VEC_PUSH(scratch, rest, shards->items[i]);
        }
    }
    return rest.count > 0 ? rest : *shards;
}

/* Neighbours go to different shards, since char-sums crowd in runs of buckets. */
const char *shard_of(scratch_t *scratch, const layout_t *layout, const table_t *table, cell_t cell,
                     const strings_t *shards, int64_t now)
{
    const zone_t *zone = zone_of(layout, table, cell, now);
    const strings_t choices = zone ? zone->shards : unclaimed(scratch, layout, table, shards);
    return choices
        .items[((size_t)cell.bucket + cell.value + (uint32_t)cell.period) % choices.count];
}
