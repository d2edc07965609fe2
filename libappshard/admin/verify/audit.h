/* An audit compares a log with tables that should be copies of it, beside live writers and in fixed
 * memory. It also checks that each document lies in its partition, and that no id is repeated.
 *
 * It has two steps. compare.c scans the tables, and lists the ids that may be wrong. recheck.c then
 * looks those up, after the writes that were under way have had time to end. */
#ifndef APPSHARD_ADMIN_VERIFY_AUDIT_H
#define APPSHARD_ADMIN_VERIFY_AUDIT_H

#include "admin/verify/audit_spec.h"
#include "admin/verify/compare.h"

typedef struct {
    scan_counts_t scanned;
    fault_tally_t faults; /* All that were found, whether or not they were then repaired. */
} audit_result_t;

/* The result lasts as long as the call. After a failure it is incomplete. */
MUST_CHECK status_t audit_run(const audit_spec_t *spec, audit_result_t *result);

#endif
