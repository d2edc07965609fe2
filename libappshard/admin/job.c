#include "admin/job.h"

#include "api/collection.h"

bool fail_unlisted(call_t *call)
{
    return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "%s is not listed in %s; add a [collection] section with that namespace",
                     call_namespace(call, call->target.name), call->target.shard->config.path);
}

bool job_run(appshard_collection_t *collection, bool (*body)(job_t *job), const bson_t *opts,
             const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    call_t call;
    call_start(&call, &collection->target, collection_concerns(collection, NULL));
    call_read_for_writing(&call);
    job_t job = {&call, opts, progress, scratch_doc(&call.kept)};
    if (collection_is_listed(collection)) {
        call.target.table = "";
        call.target.name = call_logical(&call);
        BSON_APPEND_UTF8(job.report, "namespace", call_namespace(&call, call.target.name));
        (void)body(&job);
    } else {
        (void)fail_unlisted(&call);
    }
    return call_conclude(&call, job.report, reply, error);
}

bool job_progress(const job_t *job, const char *step, int64_t done, int64_t total)
{
    const appshard_progress_t *progress = job->progress;
    return !progress || !progress->report ||
           progress->report(step, done, total, progress->context) ||
           CALL_FAIL(job->call, APPSHARD_ERROR_STOPPED, "stopped while %s; run it again to go on",
                     step);
}
