#include "admin/job.h"
#include "base/clock.h"
#include "exec/budget.h"
#include "exec/catalog.h"
#include "exec/inventory.h"
#include "exec/provision.h"
#include "layout/names.h"

enum { MADE_AT_ONCE = 32 };

/* The present period's cells, and those of other periods that exist, which may lack an index. */
static void add_destinations(call_t *call, const table_t *table, const strings_t *names,
                             destinations_t *destinations)
{
    const int32_t now =
        table->period == PERIOD_NONE ? 0 : period_of(table->period, clock_wall_milliseconds());
    const cells_t cells = cells_of_period(&call->scratch, table, now);
    VEC_EACH (i, cells) {
        VEC_PUSH(&call->scratch, *destinations, destination_of(call, table, cells.items[i]));
    }
    const scope_t existing = inventory_select(call, table, names);
    VEC_EACH (i, existing.cells) {
        if (existing.cells.items[i].period != now) {
            VEC_PUSH(&call->scratch, *destinations,
                     destination_of(call, table, existing.cells.items[i]));
        }
    }
}

static bool init(job_t *job)
{
    call_t *call = job->call;
    strings_t names = {0};
    if (!catalog_register(call) || !budget_check_layout(call) || !inventory_names(call, &names)) {
        return false;
    }
    const layout_t *layout = &call->catalog->layout;
    destinations_t destinations = {0};
    VEC_EACH (i, layout->tables) {
        add_destinations(call, &layout->tables.items[i], &names, &destinations);
    }
    int64_t created = 0;
    VEC_EACH (i, destinations) {
        created += strings_contain(&names, destinations.items[i].name) ? 0 : 1;
    }
    for (size_t done = 0; done < destinations.count; done += MADE_AT_ONCE) {
        if (!job_progress(job, "making collections", (int64_t)done, (int64_t)destinations.count) ||
            !provision(call, destinations.items + done,
                       BSON_MIN(destinations.count - done, (size_t)MADE_AT_ONCE),
                       PROVISION_REINDEX)) {
            return false;
        }
    }
    doc_append_count(job->report, "collections", (int64_t)destinations.count);
    doc_append_count(job->report, "created", created);
    return true;
}

bool appshard_admin_init(appshard_collection_t *collection, const appshard_progress_t *progress,
                         bson_t *reply, bson_error_t *error)
{
    return job_run(collection, init, NULL, progress, reply, error);
}
