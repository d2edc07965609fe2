/* Provisions whole tables, where a write provisions only the collections that it needs. */
#ifndef APPSHARD_ADMIN_MAKE_TABLES_H
#define APPSHARD_ADMIN_MAKE_TABLES_H

#include "admin/job.h"
#include "plan/collection_set.h"

typedef struct {
    int64_t collections; /* All that were made or checked. */
    int64_t created;     /* Those of them that were absent. */
} made_collections_t;

/* Makes the absent collections of the tables, for the present period, and gives every existing one
 * the indexes that it lacks. After a failure some may be done, and it can be run again. */
MUST_CHECK status_t make_tables(const job_t *job, const tables_t *tables, made_collections_t *made);

/* Gives each of the collections the indexes that it lacks, and adds its period to the record. */
MUST_CHECK status_t reprovision_collections(call_t *call, const collection_set_t *collections);

#endif
