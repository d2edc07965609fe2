/* Applies the log's changes to a migration's new tables, from a change stream. */
#ifndef APPSHARD_ADMIN_RESHARD_CHANGE_APPLIER_H
#define APPSHARD_ADMIN_RESHARD_CHANGE_APPLIER_H

#include "admin/reshard/migration.h"

/* Starts zeroed, and then has nothing to follow. */
typedef struct {
    migration_t *migration;
    mongoc_change_stream_t *stream;
    strings_t placing; /* the top-level fields that place a document in a new table */
    strings_t copied;  /* those that the new tables hold; none where they hold all */
    int64_t beat;      /* the last of the run's own that the stream has shown */
    list_t again;      /* ids that a unique index turned away */
} change_applier_t;

/* From now on. It lives in the call's `kept`. */
bool change_applier_start(change_applier_t *applier, migration_t *migration);

/* Applies all that happened before the run counted this beat. */
bool change_applier_advance_to(change_applier_t *applier, int64_t beat);

/* The same up to now, and leaves nothing turned away if the log is at rest. */
bool change_applier_catch_up(change_applier_t *applier);

#endif
