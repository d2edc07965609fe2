#include "admin/job.h"

#include "api/collection.h"
#include "api/reply.h"
#include "base/clock.h"

bool fail_unlisted(call_t *call)
{
    return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "%s is not listed in %s; add a [collection] section with that namespace",
                     call_namespace(call, call->target.name), call->target.router->config.path);
}

static bool option_fits(const bson_iter_t *option)
{
    if (iter_is(option, "rate")) {
        return BSON_ITER_HOLDS_NUMBER(option) && bson_iter_as_double(option) >= 1;
    }
    return iter_is(option, "since") ? BSON_ITER_HOLDS_DATE_TIME(option)
                                    : BSON_ITER_HOLDS_BOOL(option);
}

static bool check_options(call_t *call, const char *const *options, const bson_t *opts)
{
    DOC_EACH (option, opts) {
        if (!name_in(bson_iter_key(&option), options) || !option_fits(&option)) {
            return CALL_FAIL(
                call, APPSHARD_ERROR_REFUSED,
                "this job takes no option \"%s\", or not with that value; see appshard.h",
                bson_iter_key(&option));
        }
    }
    return true;
}

bool job_run(appshard_collection_t *collection, bool (*body)(job_t *job),
             const char *const *options, const bson_t *opts, const appshard_progress_t *progress,
             bson_t *reply, bson_error_t *error)
{
    call_t call;
    call_start(&call, &collection->target, collection_concerns(collection, NULL));
    call_read_for_writing(&call);
    job_t job = {.call = &call,
                 .opts = opts,
                 .progress = progress,
                 .report = arena_doc(&call.call_arena),
                 .paced_at = bson_get_monotonic_time()};
    if (!collection_is_listed(collection)) {
        (void)fail_unlisted(&call);
    } else if (check_options(&call, options, opts)) {
        call.target.table = "";
        call.target.name = call_logical(&call);
        BSON_APPEND_UTF8(job.report, "namespace", call_namespace(&call, call.target.name));
        if (doc_flag(opts, "dryRun")) {
            BSON_APPEND_BOOL(job.report, "dry_run", true);
        }
        (void)body(&job);
        fail_on_concern_error(&call);
    }
    return call_conclude(&call, job.report, reply, error);
}

bool job_progress(job_t *job, const char *step, int64_t done, int64_t total)
{
    const appshard_progress_t *progress = job->progress;
    if (progress && progress->report && !progress->report(step, done, total, progress->context)) {
        return CALL_FAIL(job->call, APPSHARD_ERROR_STOPPED,
                         "stopped while %s; run it again to go on", step);
    }
    return !job->on_progress || job->on_progress(job);
}

size_t job_batch_size(const job_t *job, size_t usual)
{
    const int64_t rate = doc_int(job->opts, "rate");
    return rate > 0 ? (size_t)BSON_MIN((int64_t)usual, rate / 2 + 1) : usual;
}

void job_pace(job_t *job, size_t documents)
{
    const int64_t rate = doc_int(job->opts, "rate");
    const int64_t due =
        job->paced_at + (rate > 0 ? (int64_t)documents * MICROSECONDS_PER_SECOND / rate : 0);
    if (!clock_passed(due)) {
        clock_sleep_milliseconds((due - bson_get_monotonic_time()) / 1000);
    }
    job->paced_at = bson_get_monotonic_time();
}

static void destroy_write_concern(void *concern)
{
    mongoc_write_concern_destroy(concern);
}

void job_write_quickly(job_t *job)
{
    mongoc_write_concern_t *quick = mongoc_write_concern_new();
    mongoc_write_concern_set_w(quick, 1);
    job->call->concerns.write_concern =
        arena_own(&job->call->call_arena, quick, destroy_write_concern);
}

bool job_check_not_resharding(job_t *job, const char *name)
{
    return !job->call->catalog->resharding ||
           CALL_FAIL(job->call, APPSHARD_ERROR_REFUSED,
                     "%s cannot run during a reshard; let that finish, or abandon it", name);
}
