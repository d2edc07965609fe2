/* Checks that the documents which a program stored by itself fit the configured layout. */
#ifndef APPSHARD_ADMIN_RESHARD_ADOPT_CHECKS_H
#define APPSHARD_ADMIN_RESHARD_ADOPT_CHECKS_H

#include "admin/reshard/migration.h"

/* Counts and reports the documents that the tables to be built hold already. The adoption makes
 * them equal to the log, so it fails if the log is empty and all of them would be deleted. */
MUST_CHECK status_t adopt_check_present_rows(const migration_t *migration, int64_t *rows);

/* Fails if a document has an array in a partition key of the new layout, or arrays in two fields of
 * one of its indexes. A reshard's dry run uses this too. */
MUST_CHECK status_t adopt_check_arrays(const migration_t *migration);

/* Audits a log that was split by hand, and reports its misplaced documents, with progress to `job`.
 * With `moves` it moves them. It fails if there are any and the job lacks the `move` option, and if
 * a document has a fault that no move cures. */
MUST_CHECK status_t adopt_check_placement(const migration_t *migration, const job_t *job,
                                          bool moves);

#endif
