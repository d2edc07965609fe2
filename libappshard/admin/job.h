/* What the jobs of upkeep share. */
#ifndef APPSHARD_ADMIN_JOB_H
#define APPSHARD_ADMIN_JOB_H

#include "api/collection.h"
#include "catalog/catalog.h"

typedef struct job job_t;

struct job {
    call_t *call;
    const bson_t *opts;
    const appshard_progress_t *progress;
    bson_t *report;
    bool (*on_progress)(job_t *job); /* or NULL */
    void *context;
    int64_t paced_at;
};

/* Runs the job on the primary. The report is the caller's reply, also after a failure. */
bool job_run(appshard_collection_t *collection, bool (*body)(job_t *job),
             const char *const *options, const bson_t *opts, const appshard_progress_t *progress,
             bson_t *reply, bson_error_t *error);

/* Defines appshard_admin_NAME(), which runs NAME() and takes the options that are named. */
#define JOB(name, ...)                                                                             \
    bool appshard_admin_##name(appshard_collection_t *collection, const bson_t *opts,              \
                               const appshard_progress_t *progress, bson_t *reply,                 \
                               bson_error_t *error)                                                \
    {                                                                                              \
        return job_run(collection, name, NAMES(__VA_ARGS__), opts, progress, reply, error);        \
    }

/* False when the caller asks to stop. */
bool job_progress(job_t *job, const char *step, int64_t done, int64_t total);

/* The batch size that suits the `rate` option. */
size_t job_batch_size(const job_t *job, size_t usual);
/* After so many more documents: waits for as long as `rate` asks. */
void job_pace(job_t *job, size_t documents);

/* Lets the job's own writes go unawaited, for where a later one on the same oplog is awaited. */
void job_write_quickly(job_t *job);

/* Fails while a reshard is under way. */
bool job_check_not_resharding(job_t *job, const char *name);

bool fail_unlisted(call_t *call);

#endif
