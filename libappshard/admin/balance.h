/* Compares where a layout's collections lie on a MongoDB cluster with where they belong. See
 * catalog/cluster_placement.h for how a collection is assigned to a shard. */
#ifndef APPSHARD_ADMIN_BALANCE_H
#define APPSHARD_ADMIN_BALANCE_H

#include "admin/job.h"

typedef enum {
    BALANCE_REPORT,       /* Changes nothing. */
    BALANCE_ASSIGN_ZONES, /* Leaves the moving of documents to the server's balancer. */
    BALANCE_MOVE,         /* Assigns the zones, and then moves the documents itself. */
} balance_mode_t;

/* Appends `out_of_place` and `unspread` to the report, and for BALANCE_MOVE `moved`. After a
 * failure they tell of the collections that were done by then. */
MUST_CHECK status_t balance_tables(const job_t *job, balance_mode_t mode);

/* Appends `shards`, with the number of documents and of rows on each. */
MUST_CHECK status_t balance_report_shards(const job_t *job);

#endif
