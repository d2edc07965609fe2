/* Provisions whole tables, where a write provisions only the collections that it needs. It leaves
 * the digests in the record that spare other processes that work; see catalog/provisioned.h.
 *
 * Each recorded period is a branch of every find. So a period that is made ahead stays out of the
 * record until its first write. */
#ifndef APPSHARD_ADMIN_MAKE_TABLES_H
#define APPSHARD_ADMIN_MAKE_TABLES_H

#include "admin/job.h"
#include "plan/collection_set.h"

/* How many periods after the present one are made, for each unit. */
typedef struct {
    int32_t periods[PERIOD_DAY + 1];
} ahead_t;

typedef struct {
    int64_t collections; /* All that were made or checked. */
    int64_t created;     /* Those of them that were absent. */
} made_collections_t;

/* Makes the absent collections of the tables, for the present period and those ahead, and gives
 * every existing one the indexes that it lacks. Outside a reshard, `tables` must be all of the
 * layout's. After a failure some may be done, and it can be run again. */
MUST_CHECK status_t make_tables(const job_t *job, const tables_t *tables, ahead_t ahead,
                                made_collections_t *made);

/* Provisions the present period and those ahead, of each table that has periods, unless the
 * record's digests show that they are complete. It goes from the nearest on, and stops with
 * APPSHARD_ERROR_LIMIT at the first for which the server lacks open files. */
MUST_CHECK status_t make_coming_periods(const job_t *job, ahead_t ahead, made_collections_t *made);

/* Adds the period of each of the collections to the record, and gives each the indexes that it
 * lacks. */
MUST_CHECK status_t reprovision_collections(call_t *call, const collection_set_t *collections);

#endif
