/* Remembers when a regular job last ran to its end, so that a monitor can tell when one stops. */
#ifndef APPSHARD_ADMIN_LAST_RUN_H
#define APPSHARD_ADMIN_LAST_RUN_H

#include "server/status.h"

/* Stores the server's time, and the fields of `outcome`, which may be NULL. It does nothing for a
 * collection without a record, or for a user who may only read. */
MUST_CHECK status_t last_run_note(call_t *call, const char *job, const bson_t *outcome);
/* Appends `last_<job>` for each job that has run, with `at` and its outcome. */
MUST_CHECK status_t last_run_report(call_t *call, bson_t *report);

#endif
