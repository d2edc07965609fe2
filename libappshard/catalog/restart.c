#include "catalog/restart.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "catalog/access.h"

enum { TRANSACTION_PAUSE_MILLISECONDS = 20 };

/* A fence fails a command with one of many codes, some of them before its pipeline runs. So any
 * rejection may be a fence's, and only the record can tell. A lost collection is reason enough to
 * read the record within the lease too. */
static bool record_shows_switch(call_t *call, status_t failure, const joins_t *joins)
{
    if (call->catalog && status_is(failure, FAILURE_COLLECTION_LOST)) {
        return status_is(catalog_refresh(call), FAILURE_LAYOUT_CHANGED);
    }
    return status_is(catalog_confirm(call, joins, false), FAILURE_LAYOUT_CHANGED);
}

/* Returns whether a shard's arbiter made a transaction fail. If so, each catalog that the process
 * opens for this collection from then on has no transactions. restart_is_due() calls this. */
static bool restart_note_arbiter(call_t *call, status_t failure)
{
    if (!call->catalog || !capabilities_failure_shows_arbiter(&call->catalog->server, failure)) {
        return false;
    }
    call->target.state->has_met_arbiter = true;
    return true;
}

bool restart_is_due(call_t *call, status_t failure, const catalog_t *planned, const joins_t *joins)
{
    INVARIANT(failure);
    /* A transaction of the library's own must end first. Whoever started it restarts then. */
    if (call->own_transaction || access_changes_layout(call->kind)) {
        return false;
    }
    if (status_is(failure, FAILURE_LAYOUT_CHANGED)) {
        return true;
    }
    if (restart_note_arbiter(call, failure)) {
        return true;
    }
    if (!status_is_rejection(failure)) {
        return false;
    }
    if (record_shows_switch(call, failure, joins)) {
        return true;
    }
    /* The failed step may have taken up the new catalog already, while it cleaned up. */
    return planned && !catalog_same_places(planned, call->catalog);
}

static status_t ask_caller_to_retry(call_t *call)
{
    /* Otherwise the caller's next try would plan under the same stale catalog. */
    if (call->target.state) {
        catalog_invalidate(call->target.state);
    }
    /* The driver's transaction helper retries at once, and would spin while the switch lasts. */
    clock_sleep_milliseconds(TRANSACTION_PAUSE_MILLISECONDS);
    const status_t status = status_refusal(
        call, APPSHARD_ERROR_LAYOUT,
        "%s was resharded, renamed or dropped during the transaction; run the transaction again",
        call_namespace(call, call->target.name));
    return status_with_transient_label(call, status);
}

status_t restart_call(call_t *call, retry_t *retry, status_t failure)
{
    if (call->in_callers_transaction) {
        return ask_caller_to_retry(call);
    }
    if (!retry_allowed(call, retry, RETRY_LAYOUT_CHANGED)) {
        return failure;
    }
    /* A call on an unlisted collection has no catalog. Its stages open theirs anew. */
    if (!call->target.state) {
        return STATUS_OK;
    }
    return catalog_reopen(call);
}

status_t restart_after(call_t *call, retry_t *retry, status_t failure, const catalog_t *planned)
{
    if (!restart_is_due(call, failure, planned, NULL)) {
        return failure;
    }
    return restart_call(call, retry, failure);
}
