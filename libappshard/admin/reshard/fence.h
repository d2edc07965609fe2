/* Takes a migration's old collections out of use, and puts them back. A fence is a view under a
 * collection's former name, which fails every read and write. */
#ifndef APPSHARD_ADMIN_RESHARD_FENCE_H
#define APPSHARD_ADMIN_RESHARD_FENCE_H

#include "admin/reshard/migration.h"

/* Gives each collection its name in `renamed`, and leaves a fence in its place. After a failure
 * some fences may stand. */
MUST_CHECK status_t fences_raise(migration_t *migration);

/* Undoes the above from any point of it, and does nothing if it never began. */
MUST_CHECK status_t fences_lower(migration_t *migration);

/* Gives the log of `to` the logical name, in place of the view or the fence that has it. */
MUST_CHECK status_t fence_move_log_home(migration_t *migration);
/* Undoes that from any point of it, and leaves a fence under the logical name. It does nothing if
 * that never began. */
MUST_CHECK status_t fence_move_log_back(migration_t *migration);

#endif
