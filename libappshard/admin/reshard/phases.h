/* Takes a migration through its phases: copying, verifying and switching. */
#ifndef APPSHARD_ADMIN_RESHARD_PHASES_H
#define APPSHARD_ADMIN_RESHARD_PHASES_H

#include "admin/reshard/migration.h"

/* Goes on from wherever the record says that the run has got to, up to phases_finish().
 * The caller must own the run. After a failure before the commit, it tries to put the old layout
 * back in use and to release the run, which stays in the record to be resumed. */
MUST_CHECK status_t phases_run(migration_t *migration);

/* The last step of a run, which gives the tables in use the view and the indexes that their layout
 * wants. A run may be killed before it, so a job that finds nothing to move takes it again. */
MUST_CHECK status_t phases_finish(const job_t *job);

#endif
