/* Tells the caller what a migration is going to do. */
#ifndef APPSHARD_ADMIN_RESHARD_REPORT_H
#define APPSHARD_ADMIN_RESHARD_REPORT_H

#include "admin/reshard/migration.h"
#include "plan/schema.h"

/* Appends the tables that are built and retired, and the log's size, which it also keeps in the
 * migration. For a dry run it adds the disk space and the open files that the new tables need. */
MUST_CHECK status_t report_migration(migration_t *migration);
/* Adds `notices`: a sentence for each kind of client without the library that an adoption affects.
 */
MUST_CHECK status_t report_who_notices(const migration_t *migration, const schema_t *schema);

#endif
