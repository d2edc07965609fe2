/* Settles the two layouts of a migration, and checks that the names which they need are free. */
#ifndef APPSHARD_ADMIN_RESHARD_PLAN_H
#define APPSHARD_ADMIN_RESHARD_PLAN_H

#include "admin/reshard/migration.h"

/* Whether the call's stored layout is another than the one that the migration is to end in. */
bool migration_is_needed(const migration_t *migration);

/* Plans a new run from this layout, without I/O. The tables of `from` must last as long as the
 * call. */
void migration_plan_new(migration_t *migration, const layout_t *from);

/* Takes the layouts from the run that is in the call's record. Unless the job is to abandon that
 * run, it fails if the run leads to another layout than the job's. */
MUST_CHECK status_t migration_plan_resumed(migration_t *migration);

/* Fails if a table that is to be built holds documents. */
MUST_CHECK status_t migration_check_built_names(const migration_t *migration);
/* Fails if a collection has a name that the switch would give to an old one. Taking the switch back
 * would mistake it for the old collection, and put it in use. */
MUST_CHECK status_t migration_check_renamed_names(const migration_t *migration);
/* Fails if the log is to take the logical name, and documents lie under that. */
MUST_CHECK status_t migration_check_none_unrouted(const migration_t *migration);

/* Returns the generation that the run gives a table at its start. A takeover may raise it. */
uint32_t migration_first_generation(const migration_t *migration, const char *table_name);

#endif
