/* Takes a migration's old collections out of use, and puts them back. */
#ifndef APPSHARD_ADMIN_RESHARD_FENCE_H
#define APPSHARD_ADMIN_RESHARD_FENCE_H

#include "admin/reshard/migration.h"

/* Renames each to its parked name, and leaves a view in its place that fails every read and write.
 */
bool fences_raise(migration_t *migration);

/* From any point of the above, and does nothing if that never began. */
bool fences_lower(migration_t *migration);

#endif
