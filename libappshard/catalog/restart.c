#include "catalog/restart.h"

#include "base/clock.h"

enum { MAX_RESTARTS = 8, TRANSACTION_PAUSE_MILLISECONDS = 20 };

bool code_is_of_lost_collection(int64_t code)
{
    return code == SERVER_UUID_MISMATCH || code == SERVER_IS_A_VIEW;
}

/* A view fails a read in many ways, some of them before its pipeline runs. */
static bool asks_the_record(call_t *call)
{
    const int64_t code = call_server_code(call);
    if (code == 0 || call_failed_by_server_state(call)) {
        return false;
    }
    const failure_t failure = call_take_failure(call);
    const bool switched =
        !(code_is_of_lost_collection(code) && call->catalog ? catalog_refresh(call)
                                                            : catalog_confirm(call)) &&
        call->failure.of_layout;
    call_restore_failure(call, failure);
    return switched;
}

static bool fail_as_transient(call_t *call)
{
    if (call->target.state) { /* or the next try would plan under the same stale record */
        catalog_invalidate(call->target.state);
    }
    (void)CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                    "%s was resharded during the transaction; run the transaction again",
                    call_namespace(call, call->target.name));
    call->failure.reply = BCON_NEW("errorLabels", "[", "TransientTransactionError", "]");
    clock_sleep_milliseconds(TRANSACTION_PAUSE_MILLISECONDS);
    return false;
}

static bool restart(call_t *call)
{
    if (call->has_merged) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s was resharded or purged under a pipeline with $merge, which may have "
                         "written some of its documents",
                         call_namespace(call, call->target.name));
    }
    if (call->restarts++ >= MAX_RESTARTS) {
        return false;
    }
    call_clear_failure(call);
    call->joined.count = 0;
    const catalog_t *last = call->catalog;
    call->catalog = NULL;
    if (!call->target.state || catalog_refresh(call)) {
        return true;
    }
    call->catalog = call->catalog ? call->catalog : last;
    return false;
}

bool switchover_retry(call_t *call, const catalog_t *planned)
{
    if (!call_failed(call) || call->own_transaction || call->switches) {
        return false;
    }
    const bool switched =
        call->failure.of_layout || asks_the_record(call) ||
        (planned && call_server_code(call) != 0 && !call_failed_by_server_state(call) &&
         !catalog_same_places(planned, call->catalog));
    return switched && (call->in_callers_transaction ? fail_as_transient(call) : restart(call));
}

bool switchover_retry_read(call_t *call)
{
    return switchover_retry(call, NULL) ||
           (call_server_code(call) == SERVER_PLAN_KILLED && !call_in_transaction(call) &&
            call->catalog && layout_longest_period(&call->catalog->layout) != PERIOD_NONE &&
            restart(call));
}
