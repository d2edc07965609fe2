/* Where a layout's collections lie on a MongoDB cluster, and where they belong. */
#ifndef APPSHARD_ADMIN_BALANCE_H
#define APPSHARD_ADMIN_BALANCE_H

#include "admin/job.h"

typedef enum {
    BALANCE_REPORT, /* changes nothing */
    BALANCE_TIE,    /* ties each collection to its shard, and leaves the moving to the server */
    BALANCE_MOVE,
} balance_mode_t;

/* Appends `out_of_place`, `moved` and `unspread` to the report. */
bool balance_tables(job_t *job, balance_mode_t mode);

/* Appends `shards`, with each one's documents. */
bool balance_report_shards(job_t *job);

#endif
