/* What the phases of a migration share, and the audit that proves its new tables. */
#ifndef APPSHARD_ADMIN_RESHARD_RUNNER_H
#define APPSHARD_ADMIN_RESHARD_RUNNER_H

#include "admin/reshard/change_applier.h"

typedef struct {
    migration_t *migration;
    job_t job; /* The migration's job, with a hook that keeps up with the log's changes. */
    change_applier_t applier;
    int64_t notice_ends_at;     /* After this moment every write to the log passes the gate. */
    int64_t repaired;           /* The faults that audits have found in the new tables. */
    const bson_t *audited_ttls; /* The new tables' TTL indexes. NULL before the first audit. */
} runner_t;

/* The runner must not be moved afterwards. */
void runner_init(runner_t *runner, migration_t *migration);

/* Compares the new tables with the log, and mends them. */
MUST_CHECK status_t runner_verify(runner_t *runner);
/* Verifies again if the TTL indexes have changed since the last audit. The new tables expire by
 * themselves, so when a TTL is taken back they may have lost a document that the log keeps. */
MUST_CHECK status_t runner_verify_if_ttl_has_changed(runner_t *runner);

#endif
