/* Takes back what a migration has done. The caller must own the run. After a failure either
 * function can be run again, by this process or by the next. */
#ifndef APPSHARD_ADMIN_RESHARD_UNDO_H
#define APPSHARD_ADMIN_RESHARD_UNDO_H

#include "admin/reshard/migration.h"

/* If the record shows an unfinished switch, lowers the fences and puts the old layout in use. */
MUST_CHECK status_t undo_switch(migration_t *migration);

/* Drops the new tables. No switch may be under way. */
MUST_CHECK status_t undo_build(migration_t *migration);

#endif
