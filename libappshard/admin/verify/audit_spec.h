/* What an audit is to compare, and what it does with the faults. See audit.h. */
#ifndef APPSHARD_ADMIN_VERIFY_AUDIT_SPEC_H
#define APPSHARD_ADMIN_VERIFY_AUDIT_SPEC_H

#include "admin/job.h"
#include "admin/verify/faults.h"
#include "layout/layout.h"

/* Repairs one batch of faults. A failure ends the audit. */
typedef status_t (*fault_repairer_t)(const faults_t *faults, void *context);

typedef struct {
    const job_t *job;
    const table_t *log;
    tables_t copies; /* Query tables, and in a reshard perhaps a new log. There may be none. */

    /* With a time field, the audit checks only the documents from `since` on. */
    const char *time_field;
    int64_t since; /* In milliseconds since 1970. */

    fault_repairer_t repair; /* NULL for an audit that only counts. */
    void *repair_context;
} audit_spec_t;

#endif
