/* Tells the caller what a migration is going to do. */
#ifndef APPSHARD_ADMIN_RESHARD_REPORT_H
#define APPSHARD_ADMIN_RESHARD_REPORT_H

#include "admin/reshard/migration.h"

/* Appends the tables that are built and retired, and the log's size, which it also keeps in the
 * migration. For a dry run it adds the disk space and the open files that the new tables need. */
MUST_CHECK status_t report_migration(migration_t *migration);

#endif
