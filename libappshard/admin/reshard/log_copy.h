/* The first step of a migration: it fills the new tables from the documents that the log holds. */
#ifndef APPSHARD_ADMIN_RESHARD_LOG_COPY_H
#define APPSHARD_ADMIN_RESHARD_LOG_COPY_H

#include "admin/reshard/migration.h"

/* Copies from the record's checkpoint on, and saves a new one after each batch. It runs on into the
 * documents that arrive meanwhile, but may miss any change; the audit finds those. */
MUST_CHECK status_t log_copy_run(migration_t *migration, const job_t *job);

#endif
