/* The second step of an audit: looks each suspect up, and either clears it or finds a fault. */
#ifndef APPSHARD_ADMIN_VERIFY_RECHECK_H
#define APPSHARD_ADMIN_VERIFY_RECHECK_H

#include "admin/verify/audit_spec.h"
#include "admin/verify/suspects.h"

/* Reads the lists to their end. It adds each batch of faults to the tally, and then gives it to the
 * spec's `repair`, if there is one. */
MUST_CHECK status_t recheck_suspects(const audit_spec_t *spec, const suspect_lists_t *lists,
                                     fault_tally_t *tally);

#endif
