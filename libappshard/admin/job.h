/* What the jobs of upkeep share. */
#ifndef APPSHARD_ADMIN_JOB_H
#define APPSHARD_ADMIN_JOB_H

#include "exec/call.h"

typedef struct {
    call_t *call;
    const bson_t *opts;
    const appshard_progress_t *progress;
    bson_t *report;
} job_t;

/* Runs the job on the primary. The report is the caller's reply, also after a failure. */
bool job_run(appshard_collection_t *collection, bool (*body)(job_t *job), const bson_t *opts,
             const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);
/* False when the caller asks to stop. */
bool job_progress(const job_t *job, const char *step, int64_t done, int64_t total);

bool fail_unlisted(call_t *call);

#endif
