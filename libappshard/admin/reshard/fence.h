/* Moves and drops a migration's collections. A fence is a view under a collection's former name,
 * which fails every read and write.
 *
 * An owner that has fallen silent may wake with one command in hand. So each command on a
 * collection expects its UUID, and does no harm once another process has gone on; see takeover.h.
 * A view has no UUID, and a late drop of one would meet the collection that has taken its place.
 * So the record notes such a drop first, and a caller that mends the run never fills that name.
 *
 * A name is free between its rename and its fence, and another client can then make a collection
 * there. That goes aside, to be put back like any other; see admin/set_aside.h. */
#ifndef APPSHARD_ADMIN_RESHARD_FENCE_H
#define APPSHARD_ADMIN_RESHARD_FENCE_H

#include "admin/reshard/migration.h"

/* These two do nothing if the named collection does not exist. */
MUST_CHECK status_t owned_drop(migration_t *migration, const char *name);
MUST_CHECK status_t owned_rename(migration_t *migration, const char *name, const char *new_name);

/* Each of the following can be run again from any point. */

/* Gives the collections of the first `tables` tables of `from` their names in `renamed`, and leaves
 * fences in their place. */
MUST_CHECK status_t fences_raise(migration_t *migration, size_t tables);
MUST_CHECK status_t fences_lower(migration_t *migration);
/* Gives the collections of a staged log the names of their generation. */
MUST_CHECK status_t fence_unstage_log(migration_t *migration);
/* Gives the log of `to` the logical name, in place of the view or the fence that has it. */
MUST_CHECK status_t fence_move_log_home(migration_t *migration);

/* Whether the switch takes the logical name from the log. No gate stops the other clients that
 * write to it, so its fence must stand before the last changes. */
bool fence_comes_first(const migration_t *migration);
/* Puts a fence under the name that such a log is to get, or removes it. A silent owner's rename
 * then fails. */
MUST_CHECK status_t fence_block_rename(migration_t *migration, bool blocks);

#endif
