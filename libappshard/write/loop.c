#include "write/loop.h"

#include "catalog/restart.h"
#include "catalog/router.h"
#include "server/session.h"
#include "write/planning.h"

/* So many aborts in a row take about half a second, which few live transactions do. */
enum { ABORTS_BEFORE_STALL_CHECK = 6 };

bool loop_plan_holds(const call_t *call, const write_loop_t *loop)
{
    const write_setting_t now = write_setting_of(call);
    return loop->planned && catalog_same_places(loop->planned, call->catalog) &&
           memcmp(&now, &loop->setting, sizeof now) == 0;
}

bool loop_needs_plan(const call_t *call, write_loop_t *loop)
{
    if (loop_plan_holds(call, loop)) {
        return false;
    }
    loop->planned = call->catalog;
    loop->setting = write_setting_of(call);
    return true;
}

void loop_begin_step(const call_t *call, write_loop_t *loop)
{
    loop->mark = call->arena;
}

static status_t allow(call_t *call, write_loop_t *loop, retry_cause_t cause, status_t failure)
{
    return retry_allowed(call, &loop->retry, cause) ? STATUS_OK : failure;
}

static status_t retry_transaction(call_t *call, write_loop_t *loop, status_t failure)
{
    const bool is_held_up = status_has_code(failure, SERVER_WRITE_CONFLICT) ||
                            status_has_code(failure, SERVER_LOCK_TIMEOUT);
    /* Only the caller can run its own transaction again, and must then find the way clear. */
    if (is_held_up && (call->in_callers_transaction ||
                       loop->retry.counts[RETRY_WRITE_CONFLICT] >= ABORTS_BEFORE_STALL_CHECK)) {
        (void)sessions_end_stalled(call);
    }
    if (call->in_callers_transaction || status_is(failure, FAILURE_UNREACHABLE)) {
        return failure;
    }
    if (status_is(failure, FAILURE_OUTCOME_UNKNOWN)) {
        return allow(call, loop, RETRY_NETWORK, failure);
    }
    return allow(call, loop, is_held_up ? RETRY_WRITE_CONFLICT : RETRY_TRANSACTION, failure);
}

static status_t prepare_retry(call_t *call, write_loop_t *loop, status_t failure)
{
    if (status_is(failure, FAILURE_OVERTAKEN)) {
        return allow(call, loop, RETRY_CONCURRENT_CHANGE, failure);
    }
    if (status_may_retry_transaction(failure) && !status_is(failure, FAILURE_COLLECTION_LOST)) {
        return retry_transaction(call, loop, failure);
    }
    const status_t status = restart_after(call, &loop->retry, failure, loop->planned);
    if (!status) {
        loop->planned = NULL;
    }
    if (!status_is(status, FAILURE_COLLECTION_LOST) ||
        status_has_code(status, SERVER_COMMAND_NOT_SUPPORTED_ON_VIEW) ||
        call->in_callers_transaction) {
        return status;
    }
    /* A collection is not there. With nothing remembered, the next step makes it again. */
    catalog_invalidate(call->target.state);
    return allow(call, loop, RETRY_COLLECTION_LOST,
                 status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                "a collection of %s keeps being dropped; stop whatever drops it",
                                call_logical_namespace(call)));
}

status_t loop_end_step(call_t *call, write_loop_t *loop, status_t status)
{
    if (status) {
        status = prepare_retry(call, loop, status);
    } else if (retry_has_progressed(call)) {
        loop->retry = (retry_t){0};
    }
    /* These labels tell how to retry a transaction, and the caller has started none. */
    if (!call->in_callers_transaction &&
        (status_may_retry_transaction(status) || status_may_retry_commit(status))) {
        status = status_without_labels(call, status);
    }
    arena_rewind(&call->arena, &loop->mark);
    return status;
}

status_t loop_stop_midway(call_t *call, const write_loop_t *loop, status_t failure)
{
    if (restart_is_due(call, failure, loop->planned, NULL)) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "%s was resharded during a write, which may have changed only some "
                              "of its documents",
                              call_logical_namespace(call));
    }
    /* Nothing makes the loop take a step again after a refusal. */
    return status_is_rejection(failure) ? status_with_kind(call, failure, FAILURE_REFUSED)
                                        : failure;
}
