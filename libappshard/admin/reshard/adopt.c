/* The adopt job. An adoption is a migration from the layout that the documents lie in already: one
 * plain collection, or a log that was split by hand. Its record is locked from the start, which
 * keeps the library's other calls out until it is done. */
#include "admin/make_tables.h"
#include "admin/reshard/adopt_checks.h"
#include "admin/reshard/adopt_source.h"
#include "admin/reshard/phases.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/report.h"
#include "admin/reshard/state.h"
#include "admin/reshard/takeover.h"
#include "catalog/cache.h"
#include "catalog/encryption.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"

/* The checks run before any record is stored, so that a refusal leaves nothing behind. */
static status_t begin_adoption(migration_t *migration)
{
    call_t *call = migration->call;
    const job_t *job = migration->job;
    layout_t source;
    existing_schema_t schema;
    int64_t present_rows = 0;
    TRY(catalog_install(call, NULL, 0));
    TRY(adopt_find_source(call, &source, &schema));
    migration_plan_new(migration, &source);
    TRY(migration_check_renamed_names(migration));
    TRY(report_migration(migration));
    TRY(adopt_check_present_rows(migration, &present_rows));
    TRY(adopt_check_no_arrays(migration));
    /* Moving documents needs the record, so a run that moves them checks their placement later. */
    if (job->is_dry_run || !doc_flag(job->opts, "move")) {
        TRY(adopt_check_placement(migration, job, false));
    }
    if (job->is_dry_run) {
        return STATUS_OK;
    }
    TRY(open_files_check_layout(call, &migration->to));
    return state_begin_adoption(migration, &schema, present_rows > 0);
}

static status_t resume_adoption(migration_t *migration)
{
    TRY(catalog_refresh(migration->call));
    TRY(migration_plan_resumed(migration));
    TRY(report_migration(migration));
    if (migration->job->is_dry_run) {
        return STATUS_OK;
    }
    return takeover_to_resume(migration);
}

/* Readers know a log's periods only from the record, which starts without any. */
static status_t record_existing_periods(call_t *call, const table_t *log)
{
    if (log->period == PERIOD_NONE) {
        return STATUS_OK;
    }
    collection_set_t existing;
    TRY(inventory_of_table(call, log, &existing));
    return reprovision_collections(call, &existing);
}

static status_t heartbeat_hook(void *migration)
{
    return state_heartbeat_if_due(migration);
}

static status_t finish_adoption(migration_t *migration, bool is_resumed)
{
    TRY(record_existing_periods(migration->call, migration->log));
    /* A resumed run may have begun with `move`, and so may not have checked the placement yet. */
    const bool moves = doc_flag(migration->job->opts, "move");
    if (moves || is_resumed) {
        const job_t job = job_with_hook(migration->job, heartbeat_hook, migration);
        TRY(adopt_check_placement(migration, &job, moves));
    }
    return phases_run(migration);
}

static status_t adopt(const job_t *job, bool is_resumed)
{
    migration_t migration = migration_new(job, true);
    if (is_resumed) {
        TRY(resume_adoption(&migration));
    } else {
        TRY(begin_adoption(&migration));
    }
    if (!job->is_dry_run) {
        TRY(finish_adoption(&migration, is_resumed));
    }
    BSON_APPEND_UTF8(job->report, "outcome", "switched");
    return STATUS_OK;
}

static status_t abandon_adoption(const job_t *job)
{
    call_t *call = job->call;
    migration_t migration = migration_new(job, true);
    TRY(catalog_refresh(call));
    TRY(migration_plan_resumed(&migration));
    if (!job->is_dry_run) {
        TRY(takeover_to_abandon(&migration));
        TRY(state_abandon_adoption(&migration));
    }
    BSON_APPEND_UTF8(job->report, "outcome", "abandoned");
    return STATUS_OK;
}

static status_t report_already_adopted(const job_t *job)
{
    TRY(catalog_refresh(job->call));
    TRY(catalog_check_fits_config(job->call));
    BSON_APPEND_UTF8(job->report, "outcome", "unchanged");
    return STATUS_OK;
}

static status_t adopt_job(const job_t *job)
{
    call_t *call = job->call;
    TRY(encryption_check_job(call));
    record_t record;
    TRY(catalog_read_record(call, &record));
    const bool is_under_way = record.lock == LOCK_ADOPT;
    if (doc_flag(job->opts, "abandon")) {
        if (!is_under_way) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED, "no adoption of %s is under way",
                                  call_logical_namespace(call));
        }
        return abandon_adoption(job);
    }
    if (record_exists(&record) && !is_under_way) {
        return report_already_adopted(job);
    }
    return adopt(job, is_under_way);
}

bool appshard_admin_adopt(appshard_collection_t *collection, const bson_t *opts,
                          const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_ADOPT, adopt_job, NAMES("dryRun", "rate", "abandon", "move")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
