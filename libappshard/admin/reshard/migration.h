/* A move from the stored layout to another: what reshard and adopt share.
 *
 * Tables that differ are built beside the old ones, from the log. A change stream keeps them up to
 * date, and an audit proves them. Then the old collections are fenced off, the last changes are
 * applied, and the record names the new tables. catalog/restart.h tells how callers get across. */
#ifndef APPSHARD_ADMIN_RESHARD_MIGRATION_H
#define APPSHARD_ADMIN_RESHARD_MIGRATION_H

#include "admin/job.h"

typedef struct {
    job_t *job;
    call_t *call;
    bool adopts;
    layout_t from;
    layout_t to;
    layout_t parked;    /* `from`, under the names that it has once fenced off */
    tables_t built;     /* those of `to` that are new */
    const table_t *log; /* where the documents are now: of `from`, or of `parked` */
    bson_oid_t owner;
    int64_t beat;
    int64_t beaten_at;
    int64_t announced_at;
    int64_t documents;
    int64_t mean_document_bytes;
    void *run; /* migration.c's */
} migration_t;

/* ---- migration_plan.c ---- */

/* Gives each configured table its generation and state, after `from` and the record's past. */
void migration_choose_target(migration_t *migration, const bson_t *record);
/* Fills what follows from `from` and `to`. */
void migration_derive(migration_t *migration);
/* Fails if the new log cannot carry these indexes and options. */
bool migration_check_schema(migration_t *migration, const bson_t *indexes, const bson_t *options);
/* Whether the switch renames the collections of that table of `from`. */
bool migration_moves_table(const migration_t *migration, size_t index);
/* Fails if a table that is to be built holds documents. */
bool migration_check_new_names(const migration_t *migration);
/* Fails if a parked name is taken, for taking a switch back would put that collection in use. */
bool migration_check_parked_names(const migration_t *migration);
/* Appends the tables and the documents, and for a dry run the disk and the open files needed. */
bool migration_report(migration_t *migration);

/* ---- migration_record.c ---- */

/* The record's `reshard` field for a new run. */
const bson_t *migration_state(migration_t *migration);
/* Takes over the run that the record has, if its owner shows no life. */
bool migration_claim(migration_t *migration);
/* Updates the record, if the run is still ours, and counts a beat. All three may be NULL. `step`
 * goes into the history. */
bool migration_note(migration_t *migration, const bson_t *set, const bson_t *update,
                    const char *step);
/* Counts a beat if one is due. The job's context is the migration. */
bool migration_beat(job_t *job);
const bson_t *history_entry(call_t *call, const char *job, const char *step);

/* Reads `from` and `to` from the record of a run that was begun. */
bool migration_load(migration_t *migration);

/* ---- migration_schema.c ---- */

/* Programs may have changed the log's indexes or its validator since the new log was made. */
bool migration_align_schema(migration_t *migration);
bool migration_schema_is_aligned(const migration_t *migration);

/* ---- migration.c ---- */

/* From wherever the record says that the run has got to. */
bool migration_run(migration_t *migration);
/* Takes down any fences, and drops what was built if `drops`. */
bool migration_undo(migration_t *migration, bool drops);

#endif
