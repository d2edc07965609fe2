/* Mends what an audit finds. */
#ifndef APPSHARD_ADMIN_VERIFY_REPAIR_H
#define APPSHARD_ADMIN_VERIFY_REPAIR_H

#include "admin/verify/audit.h"

/* An audit's way to mend the tables that are in use. */
bool repair_faults(const audit_t *audit, const faults_t *faults);

/* Moves the documents under the logical name to their collections. `left` counts those that have no
 * place, or whose id is taken there. */
bool repair_strays(job_t *job, int64_t *left);

#endif
