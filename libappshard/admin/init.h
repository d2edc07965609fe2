/* Makes tables ahead of time. */
#ifndef APPSHARD_ADMIN_INIT_H
#define APPSHARD_ADMIN_INIT_H

#include "admin/job.h"

typedef struct {
    int64_t collections;
    int64_t created;
} making_t;

/* Makes what is absent, and gives what exists the indexes that it lacks. */
bool make_tables(job_t *job, const tables_t *tables, making_t *made);

#endif
