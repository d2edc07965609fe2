/* The reshard job. It begins, resumes or abandons a migration to the configured layout, or drops
 * the collections that earlier ones have retired. */
#include "admin/reshard/phases.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/report.h"
#include "admin/reshard/schema.h"
#include "admin/reshard/state.h"
#include "admin/reshard/takeover.h"
#include "admin/sizes.h"
#include "catalog/cache.h"
#include "catalog/encryption.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/ownership.h"
#include "ddl/physical.h"
#include "layout/codec.h"

static status_t clean_up(const job_t *job)
{
    call_t *call = job->call;
    strings_t names = {0};
    sizes_t sizes = {0};
    TRY(job_check_not_resharding(job, "a clean-up"));
    TRY(inventory_names(call, &names));
    const strings_t retired = inventory_leftovers(call, &names, true);
    TRY(sizes_add_all(call, &retired, &sizes));
    doc_append_count(job->report, "collections", (int64_t)retired.count);
    doc_append_count(job->report, "disk_bytes", sizes.disk_bytes + sizes.index_bytes);
    if (retired.count > 0 && !job->is_dry_run) {
        TRY(drop_leftovers(call, &names, true));
        TRY(state_note_clean_up(call));
    }
    BSON_APPEND_UTF8(job->report, "outcome", "cleaned up");
    return STATUS_OK;
}

static status_t abandon_reshard(const job_t *job)
{
    call_t *call = job->call;
    if (!catalog_is_resharding(call)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "no reshard of %s is under way; to undo one that has switched, "
                              "reshard with the earlier shard.ini",
                              call_logical_namespace(call));
    }
    migration_t migration = migration_new(job, false);
    TRY(migration_plan_resumed(&migration));
    if (!job->is_dry_run) {
        TRY(takeover_to_abandon(&migration));
        TRY(state_abandon_reshard(&migration));
    }
    BSON_APPEND_UTF8(job->report, "outcome", "abandoned");
    return STATUS_OK;
}

static status_t begin_reshard(migration_t *migration)
{
    migration_plan_new(migration, catalog_layout(migration->call));
    TRY(migration_check_schema(migration));
    TRY(migration_check_built_names(migration));
    TRY(migration_check_renamed_names(migration));
    TRY(report_migration(migration));
    if (migration->job->is_dry_run) {
        return STATUS_OK;
    }
    TRY(open_files_check_layout(migration->call, &migration->to));
    return state_begin_reshard(migration);
}

static status_t resume_reshard(migration_t *migration)
{
    TRY(migration_plan_resumed(migration));
    if (migration->job->is_dry_run) {
        return report_migration(migration);
    }
    /* The report names the new tables, which a takeover may rename. */
    TRY(takeover_to_resume(migration));
    TRY(report_migration(migration));
    return state_add_history(migration, "resumed");
}

static status_t migrate(const job_t *job)
{
    call_t *call = job->call;
    migration_t migration = migration_new(job, false);
    if (catalog_is_resharding(call)) {
        TRY(resume_reshard(&migration));
    } else if (layout_difference(&call->arena, catalog_layout(call),
                                 call->target.state->configured)) {
        TRY(begin_reshard(&migration));
    } else {
        BSON_APPEND_UTF8(job->report, "outcome", "unchanged");
        return STATUS_OK;
    }
    if (!job->is_dry_run) {
        TRY(phases_run(&migration));
    }
    BSON_APPEND_UTF8(job->report, "outcome", "switched");
    return STATUS_OK;
}

static status_t reshard_job(const job_t *job)
{
    TRY(encryption_check_job(job->call));
    TRY(catalog_refresh(job->call));
    TRY(ownership_check_all(job->call));
    const bool abandons = doc_flag(job->opts, "abandon");
    const bool cleans_up = doc_flag(job->opts, "cleanUp");
    if (abandons && cleans_up) {
        return status_refusal(job->call, APPSHARD_ERROR_REFUSED,
                              "give either abandon or clean-up, not both");
    }
    if (abandons) {
        return abandon_reshard(job);
    }
    if (cleans_up) {
        return clean_up(job);
    }
    return migrate(job);
}

bool appshard_admin_reshard(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_RESHARD, reshard_job,
                             NAMES("dryRun", "rate", "abandon", "cleanUp")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
