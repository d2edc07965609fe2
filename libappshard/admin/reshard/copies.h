/* Writes the copies of log documents in a migration's new tables, which have no other writer. */
#ifndef APPSHARD_ADMIN_RESHARD_COPIES_H
#define APPSHARD_ADMIN_RESHARD_COPIES_H

#include "admin/reshard/migration.h"
#include "write/copies.h"

/* Log documents whose copies may be out of date. */
typedef struct {
    dirty_docs_t docs;
    list_t moved_ids; /* Those of them that may have a copy in a collection where none belongs. */
    bool are_inserts; /* The documents are new, so most of them have no copy yet. */
} log_changes_t;

/* Both use the arena, and the id must last as long as the changes. */
log_changes_t log_changes_new(arena_t *arena);
void log_changes_add(arena_t *arena, log_changes_t *changes, const bson_value_t *id,
                     const char *log_collection, bool may_have_moved);

/* Inserts the copies of these documents, and skips those that are there already. */
MUST_CHECK status_t copies_insert(migration_t *migration, const docs_t *docs);

/* Makes the copies equal to what the log holds now, which uses the changes up. A unique index may
 * reject a copy until other copies are up to date, and the log may hold an id twice. Such ids are
 * added to `deferred_ids`, and may lack a copy until the caller syncs them again. */
MUST_CHECK status_t copies_sync(migration_t *migration, const log_changes_t *changes,
                                list_t *deferred_ids);

#endif
