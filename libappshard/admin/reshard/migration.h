/* A migration is a move from the stored layout to another. A reshard goes to the configured layout,
 * an adoption does so from the plain one, and an unsplit goes to the plain one.
 *
 * The tables that differ are built beside the old ones, from the log. From then on a change stream
 * keeps them up to date, and an audit mends and proves them. Then the writers are stopped, the last
 * changes are applied, the old collections are retired, and the record names the new tables.
 *
 * phases.c runs those steps, and state.c stores how far they have come. catalog/restart.h tells how
 * other calls get across the switch. */
#ifndef APPSHARD_ADMIN_RESHARD_MIGRATION_H
#define APPSHARD_ADMIN_RESHARD_MIGRATION_H

#include "admin/job.h"
#include "layout/layout.h"
#include "server/handles.h"

typedef enum { MIGRATION_RESHARD, MIGRATION_ADOPTION, MIGRATION_UNSPLIT } migration_kind_t;

typedef struct {
    const job_t *job;
    call_t *call;
    migration_kind_t kind;
    /* Calls are refused on a log that was split by hand, so its adoption holds the lock throughout.
     */
    bool is_locked_throughout;
    /* For the writes to the new tables, the fences and the changes of indexes and options. */
    durability_t durability;

    layout_t from;
    layout_t to;
    bool goes_home; /* The switch ends by giving the log of `to` the logical name. */

    /* migration_derive() sets these three. */
    layout_t renamed;   /* `from`, under the names that the switch gives its collections. */
    tables_t built;     /* The tables of `to` that are filled from the log. */
    const table_t *log; /* The log of `from`, or of `renamed` once it has its fence. */

    /* The size of the log when the run began. */
    int64_t documents;
    int64_t mean_document_bytes;

    /* Only state.c changes these. */
    bson_oid_t owner;     /* This process's token in the record. */
    int64_t heartbeat;    /* The last one that it has sent. */
    int64_t heartbeat_at; /* When it sent the last one that the record took. */
} migration_t;

/* Returns a migration that has no layouts yet. */
migration_t migration_new(const job_t *job, migration_kind_t kind);
/* Returns the verb of the command that runs it. */
const char *migration_word(const migration_t *migration);

/* Sets what follows from `from` and `to`. It lasts as long as the call. */
void migration_derive(migration_t *migration);

/* Whether the switch renames the collections of the table at this position of `from`. */
bool migration_renames_table(const migration_t *migration, size_t position);

/* Whether the table has the same row constraints in both layouts. One that gains a constraint must
 * be built anew, because it has to enforce that from the moment of the switch. */
bool migration_keeps_constraints(const migration_t *migration, const table_t *table);

#endif
