#include "admin/init.h"

#include "admin/balance.h"
#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/provision.h"
#include "layout/names.h"

enum { MADE_AT_ONCE = 16 };

/* The present period's partitions, and those of other periods that exist, which may lack an index.
 */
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

bool make_tables(job_t *job, const tables_t *tables, making_t *made)
{
    call_t *call = job->call;
    const arena_t mark = call->arena;
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    destinations_t destinations = {0};
    VEC_EACH (i, *tables) {
        add_destinations(call, tables->items[i], &names, &destinations);
    }
    *made = (making_t){.collections = (int64_t)destinations.count};
    VEC_EACH (i, destinations) {
        made->created += strings_contain(&names, destinations.items[i].name) ? 0 : 1;
    }
    for (size_t done = 0; done < destinations.count; done += MADE_AT_ONCE) {
        if (!job_progress(job, "making collections", (int64_t)done, made->collections) ||
            !provision(call, destinations.items + done,
                       BSON_MIN(destinations.count - done, (size_t)MADE_AT_ONCE),
                       PROVISION_REINDEX)) {
            return false;
        }
    }
    arena_rewind(&call->arena, &mark);
    return true;
}

static bool init(job_t *job)
{
    call_t *call = job->call;
    if (!catalog_register(call) || !open_files_check_layout(call, &call->catalog->layout)) {
        return false;
    }
    const bool on_cluster = call->catalog->deployment == DEPLOYMENT_CLUSTER;
    if (on_cluster && !cluster_placement_turn_on(call)) {
        return false;
    }
    const tables_t tables = layout_tables_from(&call->arena, &call->catalog->layout, 0);
    making_t made;
    if (!make_tables(job, &tables, &made)) {
        return false;
    }
    doc_append_count(job->report, "collections", made.collections);
    doc_append_count(job->report, "created", made.created);
    return !on_cluster || balance_tables(job, BALANCE_TIE);
}

JOB(init, "")
