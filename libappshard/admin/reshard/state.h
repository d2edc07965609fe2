/* Stores a migration's state in the record. state.c has the table of phases and transitions.
 *
 * Each function that writes also gives the call the catalog of the updated record. Once a run is
 * begun or claimed, each fails if another process has taken it over, or after a drop. */
#ifndef APPSHARD_ADMIN_RESHARD_STATE_H
#define APPSHARD_ADMIN_RESHARD_STATE_H

#include "admin/reshard/migration.h"
#include "catalog/preflight.h"
#include "catalog/record.h"

/* The heartbeat's path in the record, by which a change stream shows its updates. */
extern const char STATE_HEARTBEAT_PATH[];

/* ---- Becoming the owner of a run ---- */

/* Fails if another run, a rename or a drop has begun since the call read the record. Where there is
 * no record, it stores one with the schema. `found_rows` says that the query tables had documents
 * already. */
MUST_CHECK status_t state_begin(migration_t *migration, const schema_t *schema, bool found_rows);
/* Returns once the run in the record, if there is one, has no living owner. It waits for an owner
 * that only mends a switch, and fails if the heartbeat of any other rises. */
MUST_CHECK status_t state_await_silence(call_t *call);
/* Takes over the run, unless its heartbeat has risen since the call read the record. */
MUST_CHECK status_t state_claim(migration_t *migration, bool only_mends);

/* ---- Within a phase ---- */

MUST_CHECK status_t state_heartbeat(migration_t *migration);
/* Does nothing if the last heartbeat is less than a second old. A takeover waits for longer, so
 * after a success this process still owns the run. */
MUST_CHECK status_t state_heartbeat_if_due(migration_t *migration);
MUST_CHECK status_t state_add_history(migration_t *migration, const char *step);
MUST_CHECK status_t state_save_checkpoint(migration_t *migration,
                                          const copy_checkpoint_t *checkpoint);
/* Stores the record_schema() that the new tables now have. */
MUST_CHECK status_t state_save_schema(migration_t *migration, const bson_t *schema);
/* See fence.h. */
MUST_CHECK status_t state_note_freeing_name(migration_t *migration, bool is_freeing);
/* Stores the tables of `to`, after their generations have changed. */
MUST_CHECK status_t state_save_tables(migration_t *migration);
/* Gives the run up, so that the next process can claim it without waiting. */
MUST_CHECK status_t state_release(migration_t *migration);

/* ---- From one phase to another ---- */

MUST_CHECK status_t state_finish_copying(migration_t *migration);
/* Forgets the checkpoint and the schema, because the new tables are about to be dropped. */
MUST_CHECK status_t state_reset_copying(migration_t *migration);
/* From here on other calls wait. After a failure the record may or may not be locked. */
MUST_CHECK status_t state_lock_for_switch(migration_t *migration);
/* Lets reads go on, while writes still wait. */
MUST_CHECK status_t state_hold_writes(migration_t *migration);
/* Puts `from` back in use. The fences must be down. */
MUST_CHECK status_t state_cancel_switch(migration_t *migration);
/* From here on the switch can only be finished. */
MUST_CHECK status_t state_begin_settling(migration_t *migration);
/* Marks the tables of `to` as ready, puts them in use, and ends the run. */
MUST_CHECK status_t state_commit_switch(migration_t *migration);
/* Ends a run that has not switched. */
MUST_CHECK status_t state_abandon(migration_t *migration);

/* ---- Outside a run ---- */

/* Adds the clean-up of retired collections to the history. */
MUST_CHECK status_t state_note_clean_up(const migration_t *migration);
/* Returns the highest generation of the named table in the layouts that were replaced, or 0. */
int64_t state_last_earlier_generation(call_t *call, const char *table_name);

#endif
