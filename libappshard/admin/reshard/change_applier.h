/* Applies the log's changes to a migration's new tables, from a change stream.
 *
 * The stream shows the run's own heartbeats among the changes. So once the applier has met a
 * heartbeat, it has met every change that was made before it. */
#ifndef APPSHARD_ADMIN_RESHARD_CHANGE_APPLIER_H
#define APPSHARD_ADMIN_RESHARD_CHANGE_APPLIER_H

#include "admin/reshard/migration.h"

typedef struct {
    migration_t *migration;
    /* NULL before the start, on a standalone server, and where no table is built. */
    mongoc_change_stream_t *stream;
    strings_t key_fields;    /* The top-level fields of the new tables' partition keys. */
    strings_t copied_fields; /* Those that the new tables hold; none if they hold all. */
    int64_t heartbeat;       /* The last one that the stream has shown. */
    int64_t warned_lag;      /* How many heartbeats it was behind at its last warning. */
    list_t deferred_ids;     /* See copies_sync(). Each batch of changes tries these again. */
} change_applier_t;

/* Starts to watch for changes. What the applier holds lasts as long as the call. */
MUST_CHECK status_t change_applier_start(change_applier_t *applier, migration_t *migration);

/* Applies all changes that came before this heartbeat. Without a stream it does nothing, and the
 * applier may then be a zeroed one. */
MUST_CHECK status_t change_applier_advance_to(change_applier_t *applier, int64_t heartbeat);

/* Applies all changes up to now, and tries the deferred ids a few more times. If the log is at
 * rest, an id that is still deferred afterwards has a real duplicate. */
MUST_CHECK status_t change_applier_catch_up(change_applier_t *applier);

#endif
