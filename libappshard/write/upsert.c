/* A plain collection searches and inserts in one command, and its index on `_id` sees every id.
 * Here the search is some round trips old, and each collection of a split log sees only its own
 * ids. So an upsert takes a lock on its id and on its filter, and looks again while it holds them.
 */
#include "write/upsert.h"

#include "catalog/provision.h"
#include "plan/update_effect.h"
#include "read/id_index.h"
#include "write/search.h"
#include "write/transaction.h"
#include "write/upsert_lock.h"

typedef struct {
    const modification_t *modification;
    upsert_prediction_t prediction;
    destination_t destination;
    /* Each run of the body sets these. */
    bool has_match;
    statement_result_t result;
} attempt_t;

static bool checks_id(const attempt_t *attempt)
{
    return attempt->modification->plan.checks_id && !attempt->prediction.id_is_generated &&
           id_is_storable(&attempt->prediction.id);
}

/* Every upsert takes the id's lock before the filter's, so two cannot wait for each other. */
static status_t take_locks(call_t *call, const attempt_t *attempt, upsert_locks_t *locks)
{
    if (checks_id(attempt)) {
        assignment_t id = {"_id", attempt->prediction.id};
        TRY(upsert_lock(call, locks, &(assignments_t){&id, 1, 1}));
    }
    if (attempt->modification->plan.locks_filter) {
        const assignments_t seed = upsert_seed(&call->arena, attempt->modification->op->filter);
        TRY(upsert_lock(call, locks, &seed));
    }
    return STATUS_OK;
}

static status_t upsert_under_locks(call_t *call, attempt_t *attempt, upsert_locks_t *locks)
{
    const modification_t *modification = attempt->modification;
    TRY(take_locks(call, attempt, locks));
    if (modification->plan.locks_filter || modification->plan.confirms_miss) {
        TRY(search_any_match(call, modification, &attempt->has_match));
    }
    if (attempt->has_match) {
        return STATUS_OK;
    }
    /* An upsert whose id is taken goes to the collection that has the id. The server then gives the
     * error that a plain collection would. */
    destination_t destination = attempt->destination;
    const char *holder = NULL;
    if (checks_id(attempt)) {
        TRY(search_id(call, &attempt->prediction.id, &holder));
    }
    if (holder && strcmp(holder, destination.name) != 0) {
        destination = (destination_t){.table = destination.table, .name = holder};
    }
    return guarded_update_none(call, modification, &destination, &attempt->prediction,
                               &attempt->result);
}

static status_t upsert_once(call_t *call, void *context)
{
    attempt_t *attempt = context;
    attempt->has_match = false;
    attempt->result = (statement_result_t){0};
    upsert_locks_t locks = {0};
    const status_t status = upsert_under_locks(call, attempt, &locks);
    if (!status_is(status, FAILURE_UNREACHABLE)) {
        upsert_unlock(call, &locks);
    }
    return status;
}

static status_t upsert(call_t *call, const modification_t *modification, bool *has_match,
                       statement_result_t *result)
{
    attempt_t attempt = {.modification = modification};
    const status_t predicted =
        predict_upsert(call, modification->op, modification->read_opts, &attempt.prediction);
    TRY(search_blame_statement(call, modification, predicted));
    attempt.destination = destination_of(call, catalog_log(call), attempt.prediction.partition);
    TRY(provision(call, &attempt.destination, 1, PROVISION_VERIFIED));
    status_t status = STATUS_OK;
    if (modification->plan.upsert_atomicity != ATOMICITY_OWN_TRANSACTION) {
        /* No abort undoes this, so what it has done is reported after a failure too. */
        status = upsert_once(call, &attempt);
    } else if (modification->plan.confirms_miss || checks_id(&attempt)) {
        TRY(transaction_run_in_snapshot(call, upsert_once, &attempt));
    } else {
        TRY(transaction_run(call, upsert_once, &attempt));
    }
    *has_match = attempt.has_match;
    statement_result_add(result, &attempt.result);
    return status;
}

typedef struct {
    const modification_t *modification;
    bool has_match;
} confirmation_t;

static status_t search_again(call_t *call, void *context)
{
    confirmation_t *confirmation = context;
    return search_any_match(call, confirmation->modification, &confirmation->has_match);
}

status_t upsert_or_validate(call_t *call, const modification_t *modification, bool *has_match,
                            statement_result_t *result)
{
    *has_match = false;
    if (modification->plan.upsert != UPSERT_NONE) {
        return upsert(call, modification, has_match, result);
    }
    confirmation_t confirmation = {.modification = modification};
    if (modification->plan.confirms_miss) {
        TRY(transaction_run_in_snapshot(call, search_again, &confirmation));
    }
    if (confirmation.has_match) {
        *has_match = true;
        return STATUS_OK;
    }
    const table_t *log = catalog_log(call);
    const upsert_prediction_t any = {.partition = first_partition(log),
                                     .id = {.value_type = BSON_TYPE_OID}};
    const destination_t destination = destination_of(call, log, any.partition);
    return guarded_update_none(call, modification, &destination, &any, result);
}
