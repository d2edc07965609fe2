/* Writes a migration's new tables, of which it is the only writer. */
#ifndef APPSHARD_ADMIN_RESHARD_COPIES_H
#define APPSHARD_ADMIN_RESHARD_COPIES_H

#include "admin/reshard/migration.h"
#include "admin/scan.h"

/* Adds the copies of these log documents, where there are none yet. */
bool mirror_add(migration_t *migration, const docs_t *docs);

/* Makes the copies of these ids what the log has now. Those in `moved` may have copies in any
 * collection. A unique index may turn one away until others are done: those go to `again`. */
bool mirror_sync(migration_t *migration, const soughts_t *changed, const list_t *moved,
                 list_t *again);

#endif
