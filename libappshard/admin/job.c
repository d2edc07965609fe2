/* Starts and ends a job's call, and reports and paces its work. */
#include "admin/job.h"

#include "api/call_end.h"
#include "api/collection.h"
#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/router.h"
#include "server/driver_quirks.h"
#include "server/retry.h"
#include "write/send.h"

enum { MAX_PERIODS_AHEAD = 1000 };

status_t refuse_unlisted(call_t *call)
{
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "%s is not listed in %s; add a [collection] section with that namespace",
                          call_namespace(call, call->target.name),
                          call->target.router->config.path);
}

static bool option_has_valid_value(const bson_iter_t *option)
{
    if (iter_is(option, "rate")) {
        return BSON_ITER_HOLDS_NUMBER(option) && bson_iter_as_double(option) >= 1;
    }
    if (iter_is(option, "ahead")) {
        const int64_t periods = bson_iter_as_int64(option);
        return BSON_ITER_HOLDS_INT(option) && periods >= 0 && periods <= MAX_PERIODS_AHEAD;
    }
    if (iter_is(option, "wait")) {
        const int64_t seconds = bson_iter_as_int64(option);
        return BSON_ITER_HOLDS_INT(option) && seconds >= 0 && seconds <= INT32_MAX;
    }
    if (iter_is(option, "since")) {
        return BSON_ITER_HOLDS_DATE_TIME(option);
    }
    if (iter_is(option, "filter")) {
        return BSON_ITER_HOLDS_DOCUMENT(option);
    }
    return BSON_ITER_HOLDS_BOOL(option);
}

static status_t check_options(call_t *call, const char *const *allowed, const bson_t *opts)
{
    DOC_EACH (option, opts) {
        if (!name_in(bson_iter_key(&option), allowed) || !option_has_valid_value(&option)) {
            return status_refusal(
                call, APPSHARD_ERROR_REFUSED,
                "this job takes no option \"%s\", or not with that value; see appshard.h",
                bson_iter_key(&option));
        }
    }
    return STATUS_OK;
}

static target_t job_target(const appshard_collection_t *collection)
{
    target_t target = collection->target;
    if (collection_is_listed(collection)) {
        target.name = target.logical;
        target.table = "";
    }
    return target;
}

static status_t check_and_run(const job_spec_t *spec, const appshard_collection_t *collection,
                              const job_t *job)
{
    call_t *call = job->call;
    if (!collection_is_listed(collection)) {
        return refuse_unlisted(call);
    }
    TRY(check_options(call, spec->options, job->opts));
    BSON_APPEND_UTF8(job->report, "namespace", call_logical_namespace(call));
    if (job->is_dry_run) {
        BSON_APPEND_BOOL(job->report, "dry_run", true);
    }
    return status_or_concern_error(call, spec->body(job));
}

bool job_run(const job_spec_t *spec, appshard_collection_t *collection, const bson_t *opts,
             const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const target_t target = job_target(collection);
    call_t call;
    call_start(&call, &target, spec->kind, collection_concerns(collection, NULL));
    int64_t paced_at = clock_now();
    const job_t job = {.call = &call,
                       .opts = opts,
                       .is_dry_run = doc_flag(opts, "dryRun"),
                       .report = arena_doc(&call.call_arena),
                       .progress = progress,
                       .paced_at = &paced_at};
    const status_t status = check_and_run(spec, collection, &job);
    return call_conclude(&call, status, job.report, reply, error);
}

job_t job_with_hook(const job_t *job, progress_hook_t hook, void *context)
{
    job_t copy = *job;
    copy.hook = hook;
    copy.hook_context = context;
    return copy;
}

job_t job_unstoppable(const job_t *job)
{
    job_t copy = *job;
    copy.progress = NULL;
    return copy;
}

status_t job_progress(const job_t *job, const char *step, int64_t done, int64_t total)
{
    retry_note_progress(job->call);
    const appshard_progress_t *progress = job->progress;
    if (progress && progress->report) {
        const bool goes_on = progress->report(step, done, total, progress->context);
        if (!goes_on) {
            return status_refusal(job->call, APPSHARD_ERROR_STOPPED,
                                  "stopped while %s; run it again to go on", step);
        }
    }
    if (!job->hook) {
        return STATUS_OK;
    }
    return job->hook(job->hook_context);
}

static status_t report_collections(const void *job, int64_t done, int64_t total)
{
    return job_progress(job, "making collections", done, total);
}

status_t job_make_tables(const job_t *job, table_work_t *work)
{
    work->progress = report_collections;
    work->context = job;
    return make_tables(job->call, work);
}

size_t job_batch_size(const job_t *job, size_t usual)
{
    const int64_t rate = doc_int(job->opts, "rate");
    if (rate <= 0) {
        return usual;
    }
    return (size_t)BSON_MIN((int64_t)usual, rate / 2 + 1);
}

void job_pace(const job_t *job, size_t documents)
{
    const int64_t rate = doc_int(job->opts, "rate");
    int64_t due = *job->paced_at;
    if (rate > 0) {
        due += (int64_t)documents * MICROSECONDS_PER_SECOND / rate;
    }
    if (!clock_passed(due)) {
        clock_sleep_milliseconds((due - clock_now()) / 1000);
    }
    *job->paced_at = clock_now();
}

status_t job_check_not_resharding(const job_t *job, const char *what)
{
    if (!catalog_is_resharding(job->call)) {
        return STATUS_OK;
    }
    return status_refusal(job->call, APPSHARD_ERROR_REFUSED,
                          "%s cannot run during a reshard; let that finish, or abandon it", what);
}

status_t job_delete_many(const job_t *job, const char *collection, const bson_t *filter,
                         int64_t *deleted)
{
    call_t *call = job->call;
    const int64_t start = clock_now();
    TRY(send_delete_many(
        call, &(destination_t){.name = collection},
        filter ? quirk_scannable(call, collection, filter) : arena_doc(&call->arena), deleted));
    /* A delete keeps one of the server's cores busy, so the job then rests for as long as it took.
     */
    clock_sleep_milliseconds((clock_now() - start) / MICROSECONDS_PER_MILLISECOND);
    job_pace(job, (size_t)*deleted);
    return STATUS_OK;
}
