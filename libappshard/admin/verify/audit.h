/* Compares a log with tables that should be copies of it, beside live writers.
 *
 * One pass adds a hash of each row that should be there to a slot chosen by its id, and takes away
 * that of each row which is there. So memory is fixed, and order does not matter. Only if a slot is
 * left uneven does a second pass list its ids. Those are then looked up one by one, after writes
 * that were under way have had time to end. */
#ifndef APPSHARD_ADMIN_VERIFY_AUDIT_H
#define APPSHARD_ADMIN_VERIFY_AUDIT_H

#include "admin/job.h"
#include "admin/scan.h"

typedef enum {
    FAULT_MISSING_ROW,
    FAULT_STALE_ROW,
    FAULT_ORPHANED_ROW,
    FAULT_MISPLACED_ROW,
    FAULT_MISPLACED_DOCUMENT,
    FAULT_UNPLACEABLE_DOCUMENT,
    FAULT_REPEATED_ID,
    FAULT_KINDS,
} fault_kind_t;

extern const char *const FAULT_WORDS[FAULT_KINDS];

typedef struct {
    fault_kind_t kind;
    bson_value_t id;
    const char *collection;     /* where the fault is */
    const char *log_collection; /* where the document is, or would be */
} fault_t;

typedef VEC(fault_t) faults_t;

typedef struct audit {
    job_t *job;
    const table_t *log;
    tables_t copies;     /* query tables, and perhaps another log */
    const bson_t *since; /* a filter on the time field, or NULL */
    /* Takes each batch of faults, if it is not NULL. */
    bool (*mend)(const struct audit *audit, const faults_t *faults);
    void *context;

    int64_t documents;
    int64_t rows;
    int64_t counts[FAULT_KINDS];
    list_t examples;
} audit_t;

bool audit_run(audit_t *audit);

/* What the copies need of a log document; NULL for all of it. */
const bson_t *copies_projection(arena_t *arena, const table_t *log, const tables_t *copies);

/* What a table holds of a document. It may be in `buffer`. */
const bson_t *copy_of(const table_t *table, const bson_t *doc, bson_t *buffer);

#endif
