/* Stops writers at a switch that leaves the log's collections under their names.
 *
 * The guarantee: a write to the log that was planned under the old layout lands before the switch
 * applies its last changes, or is not sent, or is reported as one that may lack rows.
 *
 * Other clients read such a log, so no fence may take its place. The run is marked as gated in the
 * record instead, and waits until every process that still trusts a record has read that one.
 *
 * A writer then registers before each write, and reads the record second. The switch locks the
 * record, and looks for registered writers second. So at least one sees the other. A transaction
 * does not register: it reads the record before its commit, and the switch waits for its locks. */
#ifndef APPSHARD_CATALOG_GATE_H
#define APPSHARD_CATALOG_GATE_H

#include "catalog/claim.h"
#include "server/status.h"

/* Returns for how long a gated run must have been in the record before its switch. */
int64_t gate_wait_milliseconds(bool is_from_plain);

/* ---- For a writer ---- */

/* One write between gate_enter() and gate_leave(). A zeroed one needs no gate. */
typedef struct {
    int64_t switches;
    int64_t safe_until; /* No gated switch can happen before then. It is 0 if one has registered. */
    claims_t registration;
} gate_pass_t;

/* Comes before a write to the log. After a failure nothing may be sent, and FAILURE_LAYOUT_CHANGED
 * then restarts the call. The pass lives in the call's arena. */
MUST_CHECK status_t gate_enter(call_t *call, gate_pass_t *pass);
/* Takes the write's status, and returns it unless the write may have been too late. */
MUST_CHECK status_t gate_leave(call_t *call, gate_pass_t *pass, status_t written);

/* Fails with FAILURE_LAYOUT_CHANGED if any switch has begun. It reads the record only where one
 * could have. */
MUST_CHECK status_t gate_confirm(call_t *call);

/* ---- For the switch ---- */

/* Sets `any` if a writer has been registered for so long. Those that seem dead are removed. */
MUST_CHECK status_t gate_has_writers(call_t *call, int32_t milliseconds, bool *any);

#endif
