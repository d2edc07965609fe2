/* The first step of a migration: it fills the new tables from the documents that the log holds. */
#ifndef APPSHARD_ADMIN_RESHARD_LOG_COPY_H
#define APPSHARD_ADMIN_RESHARD_LOG_COPY_H

#include "admin/reshard/migration.h"

/* Copies from the record's checkpoint on, and saves a new one after each batch. `is_followed` says
 * that a change stream is open, to which the copy leaves the documents that arrive meanwhile. */
MUST_CHECK status_t log_copy_run(migration_t *migration, const job_t *job, bool is_followed);

#endif
