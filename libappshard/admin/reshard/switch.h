/* The last phases of a migration, which stop other calls and put the new tables in use.
 *
 * A switch locks the record, waits for the writers, and applies the last changes. Up to there the
 * old tables are whole, and it is taken back by unlocking. It then settles: it retires the old
 * collections and commits. That needs nothing but the record, so any process can finish it. */
#ifndef APPSHARD_ADMIN_RESHARD_SWITCH_H
#define APPSHARD_ADMIN_RESHARD_SWITCH_H

#include "admin/reshard/runner.h"

/* After a failure it tries to leave one of the two layouts in use. */
MUST_CHECK status_t switch_layout(runner_t *runner);
/* Takes back or finishes the switch that the record shows, if it shows one. The caller must own the
 * run. `may_be_awake` says that a former owner may still send one command. */
MUST_CHECK status_t switch_resolve(migration_t *migration, bool may_be_awake);

#endif
