/* Repairs the tables that are in use, beside live writers. */
#ifndef APPSHARD_ADMIN_VERIFY_REPAIR_H
#define APPSHARD_ADMIN_VERIFY_REPAIR_H

#include "admin/verify/audit_spec.h"

typedef struct {
    const job_t *job;
    /* The documents that had to stay where they are: those that have no partition, and those whose
     * id is taken in the collection where they belong. */
    int64_t unmoved;
} repair_t;

/* This is a fault_repairer_t, whose context is a repair_t. It leaves repeated ids and unplaceable
 * documents as they are. */
MUST_CHECK status_t repair_faults(const faults_t *faults, void *context);

/* Moves the documents under the logical name into the log, where the log has other names. */
MUST_CHECK status_t repair_unrouted(repair_t *repair);

#endif
