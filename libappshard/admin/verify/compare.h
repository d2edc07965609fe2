/* The first step of an audit: scans the log and its copies, and lists the ids that may be wrong. */
#ifndef APPSHARD_ADMIN_VERIFY_COMPARE_H
#define APPSHARD_ADMIN_VERIFY_COMPARE_H

#include "admin/verify/audit_spec.h"
#include "admin/verify/suspects.h"

/* What the first pass has read. */
typedef struct {
    int64_t documents;
    int64_t rows;
} scan_counts_t;

/* Adds to the lists, which must have been made for the spec's copies, and to the counts. */
MUST_CHECK status_t compare_copies(const audit_spec_t *spec, const suspect_lists_t *suspects,
                                   scan_counts_t *counts);

#endif
