/* Keeps a run's former owner from harming the new tables.
 *
 * An owner whose heartbeat stands still may only be suspended, and wake with a command in hand. The
 * server must refuse that command, and the one precondition that it offers everywhere is that a
 * name still has a UUID. So an owner reads the UUID, then makes sure that it owns the run, and then
 * sends its command with that UUID. Whoever takes the run over first parts each name of the new
 * tables from its UUID. A command either lands before that, and the audit sees its effect, or
 * fails.
 *
 * A reshard moves the new tables to their next generation, which keeps what was copied. The names
 * that an adoption gives are the ones that programs expect, so it drops its tables and copies anew.
 */
#ifndef APPSHARD_ADMIN_RESHARD_TAKEOVER_H
#define APPSHARD_ADMIN_RESHARD_TAKEOVER_H

#include "admin/reshard/migration.h"

/* Claims the run that is in the record, to go on with it. After a failure the run must not be
 * released, so that the next process does all of this again. */
MUST_CHECK status_t takeover_to_resume(migration_t *migration);

/* Claims the run, takes back its switch, and drops its new tables unless they held a program's own
 * rows before. */
MUST_CHECK status_t takeover_to_abandon(migration_t *migration);
/* Ends the switch of a run that has fallen silent, for a call that waits for its lock. It leaves
 * the rest to the next run. The call must be a CALL_RESHARD. */
MUST_CHECK status_t takeover_to_mend(call_t *call, const record_t *silent);

#endif
