/* What the administrative jobs share: their options, their report, progress and pacing. */
#ifndef APPSHARD_ADMIN_JOB_H
#define APPSHARD_ADMIN_JOB_H

#include "ddl/make_tables.h"
#include "server/status.h"

/* Work that a long job must do at intervals, such as a reshard's heartbeat. */
typedef status_t (*progress_hook_t)(void *context);

typedef struct {
    call_t *call;
    const bson_t *opts; /* The caller's options, which have been checked. */
    bool is_dry_run;
    bson_t *report;                      /* The caller gets this, after a failure too. */
    const appshard_progress_t *progress; /* The caller's callback, or NULL. */
    progress_hook_t hook;                /* job_progress() runs it. It may be NULL. */
    void *hook_context;
    int64_t *paced_at; /* When job_pace() last returned. Copies of the job share it. */
} job_t;

typedef struct {
    call_kind_t kind;
    status_t (*body)(const job_t *job);
    const char *const *options; /* The names of the options that the job takes. */
} job_spec_t;

#define NO_OPTIONS NAMES("")

/* Runs a job as one public call. A job always works on the whole logical collection, even if the
 * handle was opened on a query table. */
bool job_run(const job_spec_t *spec, appshard_collection_t *collection, const bson_t *opts,
             const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* These return copies of the job, for the steps that are to run with a hook, or out of the reach of
 * the caller's callback. */
job_t job_with_hook(const job_t *job, progress_hook_t hook, void *context);
job_t job_unstoppable(const job_t *job);

/* Tells the caller how far the job has come, and then runs the hook. It fails if the caller asks to
 * stop. `total` is -1 where it is not known. */
MUST_CHECK status_t job_progress(const job_t *job, const char *step, int64_t done, int64_t total);

/* Runs make_tables(), and reports its progress. */
MUST_CHECK status_t job_make_tables(const job_t *job, table_work_t *work);

/* Returns `usual`, or about half a second's worth of the `rate` option if that is less. */
size_t job_batch_size(const job_t *job, size_t usual);
/* Waits until the `rate` option allows for the documents that were handled since the last wait. */
void job_pace(const job_t *job, size_t documents);

/* Deletes the matches from one physical collection, or all with NULL, and then rests. */
MUST_CHECK status_t job_delete_many(const job_t *job, const char *collection, const bson_t *filter,
                                    int64_t *deleted);

/* Fails while a reshard is under way. `what` names the refused work in the message. */
MUST_CHECK status_t job_check_not_resharding(const job_t *job, const char *what);

/* The refusal for a collection that shard.ini does not list. */
RETURNS_FAILURE status_t refuse_unlisted(call_t *call);

#endif
