/* Keeps the indexes and options of a migration's new tables equal to those in the record. Programs
 * may change them at any time during the run. */
#ifndef APPSHARD_ADMIN_RESHARD_SCHEMA_H
#define APPSHARD_ADMIN_RESHARD_SCHEMA_H

#include "admin/reshard/blockers.h"
#include "admin/reshard/migration.h"
#include "catalog/preflight.h"

/* Notes each option and index that the new layout cannot carry. */
MUST_CHECK status_t migration_check_schema(const migration_t *migration, const schema_t *schema,
                                           blockers_t *blockers);
/* Records what other clients have given a log that has the logical name. The log must still have
 * that name, so this comes before any fence. */
MUST_CHECK status_t migration_record_present_schema(migration_t *migration);

/* Makes the collections of the new tables, or brings them up to the record's schema if that has
 * changed. It reports progress to `job`. */
MUST_CHECK status_t migration_align_schema(migration_t *migration, const job_t *job);

/* Builds the indexes that the new log did without during the copy. It can be run again. */
MUST_CHECK status_t migration_build_deferred_indexes(migration_t *migration, const job_t *job);

/* Whether the new tables have the schema of the record, as the call last read it. */
bool migration_schema_is_aligned(const migration_t *migration);

#endif
