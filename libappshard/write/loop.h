/* The one loop that runs a write again. A command that is safe to repeat, such as a commit, is
 * repeated where it is sent. Each kind of write has this shape:
 *
 *     write_loop_t loop = {0};
 *     while (work is left) {
 *         if (loop_needs_plan(call, &loop)) {
 *             plan under the call's catalog;
 *         }
 *         loop_begin_step(call, &loop);
 *         const status_t status = one step, which runs at most one unit of unit.h;
 *         TRY(loop_end_step(call, &loop, status));
 *     }
 *
 * A step that fails notes what it has done for good, so that it can simply be taken again. */
#ifndef APPSHARD_WRITE_LOOP_H
#define APPSHARD_WRITE_LOOP_H

#include "plan/write_plan.h"
#include "server/retry.h"
#include "server/status.h"

typedef struct {
    const struct catalog *planned; /* The catalog and the setting of the last plan. */
    write_setting_t setting;
    arena_t mark;
    retry_t retry;
} write_loop_t;

/* Whether nothing that a plan depends on has changed since the last one. */
bool loop_plan_holds(const call_t *call, const write_loop_t *loop);
/* The opposite, for a caller that then plans. */
bool loop_needs_plan(const call_t *call, write_loop_t *loop);

void loop_begin_step(const call_t *call, write_loop_t *loop);
/* Rewinds the call's arena to the start of the step. It returns STATUS_OK if the step succeeded or
 * is to be taken again, and otherwise the failure to report. */
MUST_CHECK status_t loop_end_step(call_t *call, write_loop_t *loop, status_t status);

/* For a step that has failed after changes which it must not make twice. It returns a failure that
 * loop_end_step() reports. */
RETURNS_FAILURE status_t loop_stop_midway(call_t *call, const write_loop_t *loop, status_t failure);

#endif
