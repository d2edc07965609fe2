#include "admin/reshard/migration.h"

#include "admin/sizes.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "ddl/collection.h"
#include "layout/codec.h"

static bool report_outcome(job_t *job, const char *outcome)
{
    return BSON_APPEND_UTF8(job->report, "outcome", outcome);
}

static bool clean_up(job_t *job)
{
    call_t *call = job->call;
    strings_t names = {0};
    sizes_t sizes = {0};
    if (!job_check_not_resharding(job, "a clean-up") || !inventory_names(call, &names)) {
        return false;
    }
    const strings_t retired = inventory_leftovers(call, &names, true);
    if (!sizes_add_all(call, &retired, &sizes)) {
        return false;
    }
    doc_append_count(job->report, "collections", (int64_t)retired.count);
    doc_append_count(job->report, "disk_bytes", sizes.disk_bytes + sizes.index_bytes);
    return (retired.count == 0 || doc_flag(job->opts, "dryRun") ||
            (drop_leftovers(call, &names, true) &&
             catalog_update(call, DOC(&call->arena, "$push", "{", "history",
                                      BCON_DOCUMENT(history_entry(call, "reshard", "cleaned up")),
                                      "}")))) &&
           report_outcome(job, "cleaned up");
}

static bool abandon(migration_t *migration)
{
    call_t *call = migration->call;
    if (!call->catalog->resharding) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "no reshard of %s is under way; to undo one that has switched, reshard "
                         "with the earlier shard.ini",
                         call_namespace(call, call_logical(call)));
    }
    return migration_load(migration) &&
           (doc_flag(migration->job->opts, "dryRun") ||
            (migration_claim(migration) && migration_undo(migration, true) &&
             migration_note(migration, NULL,
                            DOC(&call->arena, "$unset", "{", "reshard", "", "}", "$inc", "{",
                                "revision", BCON_INT64(1), "}"),
                            "abandoned"))) &&
           report_outcome(migration->job, "abandoned");
}

static bool begin(migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    migration->from = call->catalog->layout;
    migration_choose_target(migration, call->catalog->record);
    migration_derive(migration);
    return migration_check_schema(migration, call->catalog->indexes, call->catalog->options) &&
           migration_check_new_names(migration) && migration_check_parked_names(migration) &&
           migration_report(migration) &&
           (doc_flag(migration->job->opts, "dryRun") ||
            (open_files_check_layout(call, &migration->to) &&
             catalog_update_if(
                 call,
                 DOC(arena, "reshard", "{", "$exists", BCON_BOOL(false), "}", "tables",
                     BCON_ARRAY(doc_child(arena, call->catalog->record, "tables"))),
                 DOC(arena, "$set", "{", "reshard", BCON_DOCUMENT(migration_state(migration)), "}",
                     "$push", "{", "history",
                     BCON_DOCUMENT(history_entry(call, "reshard", "started")), "}"),
                 "is being resharded by another process; wait for it, or stop it")));
}

static bool reshard(job_t *job)
{
    call_t *call = job->call;
    migration_t migration = {.job = job, .call = call};
    const bool dry = doc_flag(job->opts, "dryRun");
    job->context = &migration;
    call->resumes = "reshard";
    call->switches = true;
    if (!catalog_refresh(call)) {
        return false;
    }
    if (doc_flag(job->opts, "abandon") && doc_flag(job->opts, "cleanUp")) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED, "give either abandon or clean-up, not both");
    }
    if (doc_flag(job->opts, "abandon") || doc_flag(job->opts, "cleanUp")) {
        return doc_flag(job->opts, "abandon") ? abandon(&migration) : clean_up(job);
    }
    if (call->catalog->resharding) {
        if (!migration_load(&migration) || !migration_report(&migration) ||
            !(dry ||
              (migration_claim(&migration) && migration_note(&migration, NULL, NULL, "resumed")))) {
            return false;
        }
    } else if (!layouts_differ(&call->arena, &call->catalog->layout,
                               call->target.state->configured)) {
        return report_outcome(job, "unchanged");
    } else if (!begin(&migration)) {
        return false;
    }
    return (dry || migration_run(&migration)) && report_outcome(job, "switched");
}

JOB(reshard, "dryRun", "rate", "abandon", "cleanUp")
