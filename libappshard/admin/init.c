/* The init job. It records the layout and makes its collections before the first write needs them.
 * On a cluster it also assigns them to shards. */
#include "admin/balance.h"
#include "admin/job.h"
#include "admin/make_tables.h"
#include "catalog/cluster_placement.h"
#include "catalog/open_files.h"
#include "catalog/record_update.h"
#include "catalog/view.h"
#include "ddl/physical.h"

/* The record tells every writer whether to keep a view, whatever its own shard.ini says. */
static status_t apply_view_setting(call_t *call)
{
    const bool wants_view = view_is_wanted(call);
    if (wants_view == catalog_record(call)->has_view) {
        return STATUS_OK;
    }
    if (wants_view) {
        return record_set_view(call, true);
    }
    /* The view goes first, since nobody would keep it complete afterwards. A writer may make it
     * again before the record has changed. */
    TRY(view_remove(call));
    TRY(record_set_view(call, false));
    return view_remove(call);
}

static status_t init_job(const job_t *job)
{
    call_t *call = job->call;
    TRY(catalog_refresh(call));
    TRY(catalog_check_adopted(call, "init"));
    TRY(catalog_register(call));
    ddl_clear_the_way(call);
    TRY(apply_view_setting(call));
    TRY(open_files_check_layout(call, catalog_layout(call)));
    const bool on_cluster = catalog_deployment(call) == DEPLOYMENT_CLUSTER;
    if (on_cluster) {
        TRY(cluster_placement_turn_on(call));
    }
    const tables_t tables = layout_tables_from(&call->arena, catalog_layout(call), 0);
    const int32_t count = (int32_t)doc_int(job->opts, "ahead");
    const ahead_t ahead = {{[PERIOD_HOUR] = count, [PERIOD_DAY] = count}};
    made_collections_t made;
    TRY(make_tables(job, &tables, ahead, &made));
    TRY(view_sync(call));
    doc_append_count(job->report, "collections", made.collections);
    doc_append_count(job->report, "created", made.created);
    if (on_cluster) {
        TRY(balance_tables(job, BALANCE_ASSIGN_ZONES));
    }
    return STATUS_OK;
}

bool appshard_admin_init(appshard_collection_t *collection, const bson_t *opts,
                         const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_JOB, init_job, NAMES("ahead")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
