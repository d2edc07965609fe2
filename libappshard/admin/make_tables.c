/* Provisions whole tables. */
#include "admin/make_tables.h"

#include "base/clock.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "layout/names.h"
#include "layout/period.h"

enum { PROVISION_BATCH_SIZE = 16 };

/* Appends every partition of the present period. The existing collections of other periods are
 * appended too, because they may lack an index. */
static void add_destinations(call_t *call, const table_t *table, const strings_t *names,
                             destinations_t *destinations)
{
    const int32_t now =
        table->period == PERIOD_NONE ? 0 : period_of(table->period, clock_wall_milliseconds());
    const partitions_t partitions = partitions_of_period(&call->arena, table, now);
    VEC_EACH (i, partitions) {
        VEC_PUSH(&call->arena, *destinations, destination_of(call, table, partitions.items[i]));
    }
    const collection_set_t existing = inventory_select(call, table, names);
    VEC_EACH (i, existing.partitions) {
        if (existing.partitions.items[i].period != now) {
            VEC_PUSH(&call->arena, *destinations,
                     destination_of(call, table, existing.partitions.items[i]));
        }
    }
}

status_t make_tables(const job_t *job, const tables_t *tables, made_collections_t *made)
{
    call_t *call = job->call;
    const arena_t mark = call->arena;
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    destinations_t destinations = {0};
    VEC_EACH (i, *tables) {
        add_destinations(call, tables->items[i], &names, &destinations);
    }
    *made = (made_collections_t){.collections = (int64_t)destinations.count};
    VEC_EACH (i, destinations) {
        if (!strings_contain(&names, destinations.items[i].name)) {
            made->created++;
        }
    }
    for (size_t done = 0; done < destinations.count; done += PROVISION_BATCH_SIZE) {
        const size_t count = BSON_MIN(destinations.count - done, (size_t)PROVISION_BATCH_SIZE);
        TRY(job_progress(job, "making collections", (int64_t)done, made->collections));
        TRY(provision(call, destinations.items + done, count, PROVISION_REINDEX));
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t reprovision_collections(call_t *call, const collection_set_t *collections)
{
    VEC_EACH (i, collections->partitions) {
        destination_t destination =
            destination_of(call, collections->table, collections->partitions.items[i]);
        TRY(provision(call, &destination, 1, PROVISION_REINDEX));
    }
    return STATUS_OK;
}
