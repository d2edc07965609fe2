/* Commands on one collection that only the run's owner may send. Each fails if the run was taken
 * over, or if the name has passed to another collection meanwhile. takeover.h tells why. */
#ifndef APPSHARD_ADMIN_RESHARD_OWNED_H
#define APPSHARD_ADMIN_RESHARD_OWNED_H

#include "admin/reshard/migration.h"

/* These do nothing if the named collection does not exist. */

MUST_CHECK status_t owned_drop(migration_t *migration, const char *name);
MUST_CHECK status_t owned_rename(migration_t *migration, const char *name, const char *new_name);

#endif
