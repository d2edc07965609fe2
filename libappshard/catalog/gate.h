/* Stops the writers of the old layout at a switch.
 *
 * The guarantee: a write to the log that was planned under the old layout lands before the switch
 * applies its last changes, or is not sent, or its writer learns that it may have been too late.
 *
 * Within the lease a write needs no gate, because a switch waits for the lease and for the writes
 * that were sent in it. Once the record shows a switch to be near, a writer registers before each
 * write, and reads the record second. The switch locks the record, and looks for registered writers
 * second. So at least one sees the other. A transaction does not register: it confirms the layout
 * before its commit, and the switch waits for its locks. */
#ifndef APPSHARD_CATALOG_GATE_H
#define APPSHARD_CATALOG_GATE_H

#include "catalog/cache.h"
#include "catalog/claim.h"

enum {
    /* A write that is sent just before its lease ends has this long to land. */
    GATE_LANDING_SECONDS = 2,
    /* The record must show a switch to be near for this long before it. */
    GATE_NOTICE_SECONDS = CATALOG_LEASE_SECONDS + GATE_LANDING_SECONDS
};

/* One write between gate_enter() and gate_leave(). */
typedef struct {
    int64_t safe_until; /* No switch can pass the write before then. */
    size_t earlier_layouts;
    claims_t registration;
} gate_pass_t;

/* Comes before a write to the log. After a failure nothing may be sent, and FAILURE_LAYOUT_CHANGED
 * then restarts the call. The pass lives in the call's arena. */
MUST_CHECK status_t gate_enter(call_t *call, gate_pass_t *pass);
/* Takes the write's status, and when that came. It fails with FAILURE_LAYOUT_CHANGED if the write
 * took so long that a switch may have passed it by, and the call then has the new catalog. */
MUST_CHECK status_t gate_leave(call_t *call, gate_pass_t *pass, status_t written,
                               int64_t written_at);

/* For the switch: sets `any` if a writer has been registered for so long. Those that seem dead are
 * removed. */
MUST_CHECK status_t gate_has_writers(call_t *call, int32_t milliseconds, bool *any);

#endif
