/* The init job. It records the layout and makes its collections before the first write needs them.
 * On a cluster it also assigns them to shards. */
#include "admin/balance.h"
#include "admin/job.h"
#include "catalog/cluster_placement.h"
#include "catalog/open_files.h"
#include "catalog/record_update.h"
#include "catalog/view.h"
#include "ddl/physical.h"
#include "layout/codec.h"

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
    layout_t without_view = *catalog_layout(call);
    without_view.wants_view = false;
    TRY(preflight_check_views(call, &without_view, NULL));
    /* The view goes first, since nobody would keep it complete afterwards. A writer may make it
     * again before the record has changed. */
    TRY(view_remove(call));
    TRY(record_set_view(call, false));
    return view_remove(call);
}

/* From here on every process gives the collections this file's indexes, whatever its own says. */
static status_t apply_index_settings(call_t *call)
{
    arena_t *arena = &call->arena;
    const layout_t *configured = call->target.state->configured;
    retry_t retry = {0};
    for (;;) {
        const bson_t *wanted = own_indexes_encode(arena, configured);
        const bson_t *recorded = catalog_record(call)->own_indexes;
        /* A file from before or after a reshard describes other tables. */
        if ((recorded && bson_equal(recorded, wanted)) ||
            layout_difference(arena, catalog_layout(call), configured)) {
            return STATUS_OK;
        }
        schema_t schema;
        status_t status = ddl_present_schema(call, &schema);
        if (!status) {
            status =
                record_set_schema(call, &schema, DOC(arena, "own_indexes", BCON_ARRAY(wanted)));
        }
        TRY(status_is(status, FAILURE_OVERTAKEN) ? record_retry_after_change(call, &retry)
                                                 : status);
    }
}

static status_t init_job(const job_t *job)
{
    call_t *call = job->call;
    TRY(catalog_refresh(call));
    TRY(catalog_check_adopted(call, "init"));
    TRY(catalog_register(call));
    TRY(catalog_check_fits_config(call));
    ddl_clear_the_way(call);
    TRY(apply_view_setting(call));
    TRY(apply_index_settings(call));
    TRY(open_files_check_layout(call, catalog_layout(call)));
    const bool on_cluster = catalog_deployment(call) == DEPLOYMENT_CLUSTER;
    if (on_cluster) {
        TRY(cluster_placement_turn_on(call));
    }
    const int32_t count = (int32_t)doc_int(job->opts, "ahead") + 1;
    table_work_t made = {.coming = {{[PERIOD_NONE] = 1,
                                     [PERIOD_HOUR] = count,
                                     [PERIOD_DAY] = count,
                                     [PERIOD_WEEK] = count,
                                     [PERIOD_MONTH] = count}}};
    TRY(job_make_tables(job, &made));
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
