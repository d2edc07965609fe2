/* What an adoption does beside the steps of any migration. It starts from the layout that the
 * documents lie in already: one plain collection, or a log that was split by hand. */
#ifndef APPSHARD_ADMIN_RESHARD_ADOPT_H
#define APPSHARD_ADMIN_RESHARD_ADOPT_H

#include "admin/reshard/blockers.h"
#include "admin/reshard/migration.h"
#include "catalog/preflight.h"

/* Plans a new run, and sets `schema` to the indexes and options of the log that it starts from. */
MUST_CHECK status_t adopt_plan(migration_t *migration, schema_t *schema);

/* Reads the documents for what would be lost or misplaced. It needs report_migration() first.
 * `found_rows` tells whether the query tables have documents already. */
MUST_CHECK status_t adopt_check_documents(const migration_t *migration, blockers_t *blockers,
                                          bool *found_rows);

/* Makes a log that was split by hand fit for use, once the run is in the record. */
MUST_CHECK status_t adopt_settle_split_log(migration_t *migration, bool is_resumed);

#endif
