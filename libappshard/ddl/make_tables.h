/* Provisions whole tables, where a write provisions only the collections that it needs. It leaves
 * the digests in the record that spare other processes that work; see catalog/provisioned.h.
 *
 * Each recorded period is a branch of every find. So a period that is made ahead stays out of the
 * record until its first write. */
#ifndef APPSHARD_DDL_MAKE_TABLES_H
#define APPSHARD_DDL_MAKE_TABLES_H

#include "catalog/conform.h"

/* For each unit, how many periods from the present one on. A table without periods has one. */
typedef struct {
    int32_t periods[PERIOD_UNITS];
} coming_t;

#define PRESENT_PERIODS ((coming_t){{1, 1, 1, 1, 1}})
_Static_assert(PERIOD_UNITS == 5, "PRESENT_PERIODS has a number for each unit");

typedef enum {
    CHECK_ALL,        /* Every collection is compared with the record. */
    CHECK_UNVOUCHED,  /* Those that a digest vouches for are left out. */
    CHECK_ONLY_COMING /* So are those of other periods than the coming ones. */
} check_scope_t;

typedef struct {
    tables_t tables; /* Some that a migration is building. Without any, all that are in use. */
    coming_t coming; /* The periods whose absent collections are made. */
    check_scope_t scope;
    conform_t conform;
    status_t (*progress)(const void *context, int64_t done, int64_t total); /* It may be NULL. */
    const void *context;

    /* ---- make_tables() sets these. ---- */
    int64_t collections; /* All that were made or checked. */
    int64_t created;     /* Those of them that were absent. */
} table_work_t;

/* After a failure some collections may be done, and it can be run again. With CHECK_ONLY_COMING it
 * goes from the nearest period on, and stops with APPSHARD_ERROR_LIMIT at the first for which the
 * server lacks open files. */
MUST_CHECK status_t make_tables(call_t *call, table_work_t *work);

#endif
