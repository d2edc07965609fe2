/* The reshard, adopt and unsplit jobs. Each begins, resumes or abandons a migration, or drops the
 * collections that earlier ones have retired. */
#include "admin/reshard/adopt.h"
#include "admin/reshard/adopt_checks.h"
#include "admin/reshard/phases.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/report.h"
#include "admin/reshard/retention.h"
#include "admin/reshard/schema.h"
#include "admin/reshard/state.h"
#include "admin/reshard/takeover.h"
#include "admin/retired.h"
#include "catalog/cache.h"
#include "catalog/encryption.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/ownership.h"
#include "catalog/periods.h"
#include "catalog/unknown.h"
#include "ddl/physical.h"

/* A plain collection is to look as if it had never had a layout, so its fences go too. */
static status_t clean_up(const migration_t *migration)
{
    const job_t *job = migration->job;
    call_t *call = job->call;
    const bool keeps_fences = !catalog_is_plain(call);
    TRY(job_check_not_resharding(job, "a clean-up"));
    TRY(retired_report(call, job->report));
    if (!job->is_dry_run) {
        strings_t names = {0};
        TRY(inventory_names(call, &names));
        strings_t droppable = {0};
        VEC_EACH (i, names) {
            if (inventory_aside_kind(call, names.items[i]) != ASIDE_UNKNOWN) {
                VEC_PUSH(&call->arena, droppable, names.items[i]);
            }
        }
        TRY(drop_leftovers(call, &droppable, keeps_fences));
    }
    if (!job->is_dry_run && doc_int(job->report, "collections") > 0) {
        TRY(state_note_clean_up(migration));
    }
    BSON_APPEND_UTF8(job->report, "outcome", "cleaned up");
    return STATUS_OK;
}

static status_t check_run_is_of_kind(const migration_t *migration)
{
    call_t *call = migration->call;
    const char *word = record_migration_word(catalog_record(call));
    if (strcmp(word, migration_word(migration)) == 0) {
        return STATUS_OK;
    }
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "\"%s\" has not finished on %s; run it again, or with --abandon", word,
                          call_logical_namespace(call));
}

static status_t abandon(migration_t *migration)
{
    static const char *const REFUSALS[][2] = {
        [MIGRATION_RESHARD] = {"reshard", "reshard with the earlier shard.ini"},
        [MIGRATION_ADOPTION] = {"adoption", "run \"appshard unsplit\""},
        [MIGRATION_UNSPLIT] = {"unsplit", "run \"appshard adopt\""}};
    call_t *call = migration->call;
    if (!catalog_is_resharding(call) || catalog_record(call)->reshard.phase == RESHARD_SETTLING) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "no %s of %s is under way; to undo one that has switched, %s",
                              REFUSALS[migration->kind][0], call_logical_namespace(call),
                              REFUSALS[migration->kind][1]);
    }
    TRY(check_run_is_of_kind(migration));
    TRY(migration_plan_resumed(migration));
    if (!migration->job->is_dry_run) {
        TRY(takeover_to_abandon(migration));
        TRY(state_abandon(migration));
    }
    BSON_APPEND_UTF8(migration->job->report, "outcome", "abandoned");
    return STATUS_OK;
}

static status_t check_layouts(migration_t *migration, schema_t *schema, blockers_t *blockers)
{
    TRY(blockers_note(blockers, periods_check_none_leaving(migration->call, "this run")));
    TRY(blockers_note(blockers, retention_check(migration)));
    TRY(migration_check_schema(migration, schema, blockers));
    TRY(blockers_note(blockers, migration_check_renamed_names(migration)));
    return blockers_note(blockers, migration_check_none_unrouted(migration));
}

static status_t check_server(const migration_t *migration, const schema_t *schema,
                             blockers_t *blockers)
{
    call_t *call = migration->call;
    if (!migration->goes_home) {
        TRY(blockers_note(blockers, preflight_check_views(call, &migration->to, schema->options)));
    }
    return blockers_note(blockers, open_files_check_layout(call, &migration->to));
}

/* The checks run before the record changes, so that a refusal leaves nothing behind. */
static status_t begin(migration_t *migration)
{
    call_t *call = migration->call;
    blockers_t blockers = {.call = call};
    schema_t schema = catalog_record(call)->schema;
    bool found_rows = false;
    if (migration->kind == MIGRATION_ADOPTION) {
        TRY(adopt_plan(migration, &schema));
    } else {
        migration_plan_new(migration, catalog_layout(call));
        TRY(blockers_note(&blockers, migration_check_built_names(migration)));
    }
    TRY(check_layouts(migration, &schema, &blockers));
    TRY(report_migration(migration));
    if (migration->kind == MIGRATION_ADOPTION) {
        TRY(migration->job->is_dry_run ? report_who_notices(migration, &schema) : STATUS_OK);
        TRY(adopt_check_documents(migration, &blockers, &found_rows));
    } else if (migration->job->is_dry_run) {
        TRY(blockers_note(&blockers, adopt_check_arrays(migration)));
    }
    TRY(check_server(migration, &schema, &blockers));
    TRY(blockers_conclude(&blockers, migration->job));
    if (migration->job->is_dry_run) {
        return STATUS_OK;
    }
    TRY(periods_settle_emptied(call));
    TRY(unknown_set_aside(call, PERIOD_NONE, NULL));
    return state_begin(migration, &schema, found_rows);
}

static status_t resume(migration_t *migration)
{
    TRY(check_run_is_of_kind(migration));
    TRY(migration_plan_resumed(migration));
    if (migration->job->is_dry_run) {
        return report_migration(migration);
    }
    /* The report names the new tables, which a takeover may rename. */
    TRY(takeover_to_resume(migration));
    TRY(report_migration(migration));
    return catalog_is_resharding(migration->call) ? state_add_history(migration, "resumed")
                                                  : STATUS_OK;
}

static status_t leave_unchanged(const migration_t *migration)
{
    const job_t *job = migration->job;
    call_t *call = job->call;
    TRY(catalog_check_fits_config(call));
    if (!job->is_dry_run && catalog_record(call)->switches > 0) {
        TRY(phases_finish(job));
        TRY(migration->kind == MIGRATION_UNSPLIT ? retention_carry_on(job) : STATUS_OK);
    }
    BSON_APPEND_UTF8(job->report, "outcome", "unchanged");
    return STATUS_OK;
}

static status_t migrate(migration_t *migration)
{
    const job_t *job = migration->job;
    const bool is_resumed = catalog_is_resharding(job->call);
    if (!is_resumed && migration->kind == MIGRATION_RESHARD) {
        TRY(catalog_check_adopted(job->call, "a reshard"));
    }
    if (!is_resumed && !migration_is_needed(migration)) {
        return leave_unchanged(migration);
    }
    if (is_resumed) {
        TRY(resume(migration));
    } else {
        TRY(begin(migration));
    }
    if (!job->is_dry_run && migration->is_locked_throughout && catalog_is_resharding(job->call)) {
        TRY(adopt_settle_split_log(migration, is_resumed));
    }
    if (!job->is_dry_run) {
        TRY(phases_run(migration));
    }
    TRY(migration->kind == MIGRATION_UNSPLIT ? retention_carry_on(job) : STATUS_OK);
    BSON_APPEND_UTF8(job->report, "outcome", "switched");
    return STATUS_OK;
}

static status_t run(const job_t *job, migration_kind_t kind)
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
    TRY(cleans_up || job->is_dry_run ? STATUS_OK : state_await_silence(job->call));
    migration_t migration = migration_new(job, kind);
    if (abandons) {
        return abandon(&migration);
    }
    if (cleans_up) {
        return clean_up(&migration);
    }
    return migrate(&migration);
}

static status_t reshard_job(const job_t *job)
{
    return run(job, MIGRATION_RESHARD);
}

static status_t adopt_job(const job_t *job)
{
    return run(job, MIGRATION_ADOPTION);
}

static status_t unsplit_job(const job_t *job)
{
    return run(job, MIGRATION_UNSPLIT);
}

bool appshard_admin_reshard(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_RESHARD, reshard_job,
                             NAMES("dryRun", "rate", "abandon", "cleanUp", "renameLog")};
    return job_run(&spec, collection, opts, progress, reply, error);
}

bool appshard_admin_adopt(appshard_collection_t *collection, const bson_t *opts,
                          const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_ADOPT, adopt_job,
                             NAMES("dryRun", "rate", "abandon", "cleanUp", "move")};
    return job_run(&spec, collection, opts, progress, reply, error);
}

bool appshard_admin_unsplit(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_RESHARD, unsplit_job,
                             NAMES("dryRun", "rate", "abandon", "cleanUp", "endRetention")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
