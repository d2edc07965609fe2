#include "write/modify.h"

#include "catalog/admission.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "catalog/restart.h"
#include "layout/order.h"
#include "plan/update_effect.h"
#include "read/resolve.h"
#include "write/search.h"

enum { MAX_LOST_UPSERTS = 100 };

/* What the functions of one step share. Each step runs at most one unit, that of `changes`. */
typedef struct {
    const write_loop_t *loop;
    const modification_t *modification;
    modify_t *modify;
    changes_t changes;
} step_t;

modify_t modify_new(void)
{
    return (modify_t){.listing.limit = MAX_UNIT_DOCUMENTS};
}

void modify_free(modify_t *modify)
{
    arena_free(&modify->listing.arena);
}

/* ---- The search ---- */

/* An upsert goes out as a plain update first. Most match, and only one that does not is worth the
 * round trip that makes sure of its collection and that collection's indexes. */
static status_t send_as_written(call_t *call, step_t *step)
{
    const modification_t *modification = step->modification;
    const operation_t *op = modification->op;
    collection_set_t collections;
    TRY(resolve_collections(call, op, &modification->search, &collections));
    TRY(inventory_narrow_if_wide(call, &collections));
    VEC_EACH (i, collections.names) {
        changes_add(call, &step->changes,
                    (change_t){.kind = CHANGE_AS_WRITTEN,
                               .modification = modification,
                               .destination.name = collections.names.items[i]});
    }
    TRY(changes_run(call, step->loop, &step->changes));
    const bool upserts =
        step->changes.matched == 0 && modification->plan.upsert.strategy != UPSERT_NONE;
    step->modify->phase = upserts ? MODIFY_MISS : MODIFY_DONE;
    return STATUS_OK;
}

static status_t find_one(call_t *call, const step_t *step, id_lookup_t *match)
{
    const modification_t *modification = step->modification;
    const bool by_row = modification->plan.is_found_by_row && !step->modify->was_overtaken;
    TRY(search_one(call, modification, by_row, match));
    return predict_update(call, modification, &(id_lookups_t){match, 1, 1});
}

/* The search is outside the unit. But the guarded statement repeats the caller's filter, so it
 * applies only to a document that matches at that moment. */
static status_t change_one(call_t *call, step_t *step)
{
    const modification_t *modification = step->modification;
    id_lookup_t match = {0};
    TRY(search_blame_statement(call, modification, find_one(call, step, &match)));
    if (!match.doc) {
        step->modify->phase = MODIFY_MISS;
        return STATUS_OK;
    }
    changes_add_found(call, &step->changes, modification, &(id_lookups_t){&match, 1, 1});
    step->changes.unit.wants_transaction =
        modification->plan.atomicity == ATOMICITY_OWN_TRANSACTION;
    const status_t status = changes_run(call, step->loop, &step->changes);
    step->modify->was_overtaken |= status_is(status, FAILURE_OVERTAKEN);
    TRY(status);
    step->modify->phase = MODIFY_DONE;
    return STATUS_OK;
}

static status_t search_many(call_t *call, step_t *step)
{
    modify_t *modify = step->modify;
    TRY(listing_search(call, step->loop, step->modification, &modify->listing, &step->changes));
    if (!modify->listing.is_complete) {
        retry_note_progress(call);
    } else if (modify->listing.spool) {
        modify->phase = MODIFY_LISTED;
    } else {
        /* A delete that runs again may find nothing, though its first run did. */
        const bool has_matched = step->changes.list.count > 0 || modify->matched > 0;
        modify->phase = has_matched ? MODIFY_DONE : MODIFY_MISS;
    }
    return STATUS_OK;
}

static status_t search(call_t *call, step_t *step)
{
    const modification_t *modification = step->modification;
    const operation_t *op = modification->op;
    /* The server rejects $expr in the filter of an upsert. The steps below send the statement
     * without `upsert` for as long as it matches, and the server would let it pass there. */
    if (doc_flag(op->opts, "upsert") && doc_mentions(op->filter, NAMES("$expr", "$sampleRate"))) {
        TRY(search_validate_statement(call, modification));
    }
    if (modification->plan.strategy == WRITE_DIRECT) {
        return send_as_written(call, step);
    }
    return operation_is_multi(op) ? search_many(call, step) : change_one(call, step);
}

/* ---- Where nothing matches ---- */

static bool confirms_miss(const call_t *call, const step_t *step)
{
    /* Once a guard has failed, the search no longer goes by a row alone. */
    return step->modification->plan.confirms_miss ||
           (step->modify->was_overtaken && step->modification->plan.is_found_by_row &&
            catalog_uses_transactions(call));
}

static status_t look_again(call_t *call, changes_t *changes)
{
    const step_t *step = changes->context;
    TRY(changes_claim_upserts(call, changes));
    if (step->modification->plan.upsert.locks_filter || confirms_miss(call, step)) {
        return search_confirm_miss(call, step->modification);
    }
    return STATUS_OK;
}

static status_t admit_period(call_t *call, const table_t *table, int32_t period)
{
    admission_t admission = {0};
    TRY(admission_add(call, &admission, table, period));
    return admission_record(call, &admission);
}

static status_t change_for_miss(call_t *call, const modification_t *modification, change_t *change)
{
    const table_t *log = catalog_log(call);
    *change = (change_t){.kind = CHANGE_NONE, .modification = modification};
    switch (modification->plan.upsert.strategy) {
    case UPSERT_NONE:
        change->destination = destination_of(call, log, first_partition(log));
        return STATUS_OK;
    case UPSERT_DIRECT:
        change->kind = CHANGE_AS_WRITTEN;
        change->upserts = true;
        change->destination = destination_of(call, log, modification->plan.partition);
        TRY(search_blame_statement(call, modification,
                                   admit_period(call, log, modification->plan.partition.period)));
        break;
    case UPSERT_GUARDED:
        change->kind = CHANGE_UPSERT;
        TRY(search_blame_statement(call, modification,
                                   predict_upsert(call, modification, &change->prediction)));
        change->destination = destination_of(call, log, change->prediction.partition);
        break;
    }
    return provision(call, &change->destination, 1, PROVISION_VERIFIED);
}

/* Whether the upsert's filter is exactly the key that the duplicate has. The next search must then
 * find that document, and the server itself retries such an upsert. */
static bool filter_is_duplicate_key(call_t *call, const operation_t *op, status_t duplicate)
{
    const bson_t *key = doc_child(&call->arena, duplicate->reply, "keyValue");
    if (!key) {
        return false;
    }
    const assignments_t seed = upsert_seed(&call->arena, op->filter);
    size_t equal = 0;
    DOC_EACH (field, key) {
        const bson_value_t value = iter_value(&field);
        VEC_EACH (i, seed) {
            if (iter_is(&field, seed.items[i].path) &&
                value_compare(&value, &seed.items[i].value) == 0) {
                equal++;
            }
        }
    }
    return equal == bson_count_keys(key) && equal == bson_count_keys(op->filter);
}

/* Another writer may insert the document between the search and the upsert. */
static bool may_have_lost_upsert(call_t *call, const step_t *step, status_t failure)
{
    if (!failure || failure->server_code != SERVER_DUPLICATE_KEY || call->in_callers_transaction) {
        return false;
    }
    const bool is_match = filter_is_duplicate_key(call, step->modification->op, failure);
    return ++step->modify->duplicates < (is_match ? MAX_LOST_UPSERTS : 2);
}

static status_t finish_miss(call_t *call, step_t *step)
{
    const upsert_plan_t *upsert = &step->modification->plan.upsert;
    changes_t *changes = &step->changes;
    change_t change;
    TRY(change_for_miss(call, step->modification, &change));
    changes_add(call, changes, change);
    changes->find = look_again;
    changes->context = step;
    changes->unit.searches = confirms_miss(call, step) || upsert->checks_id;
    changes->unit.wants_transaction =
        changes->unit.searches || upsert->atomicity == ATOMICITY_OWN_TRANSACTION;
    const status_t status = changes_run(call, step->loop, changes);
    step->modify->phase = status ? MODIFY_SEARCH : MODIFY_DONE;
    return may_have_lost_upsert(call, step, status) ? status_overtaken(call) : status;
}

/* ---- One step ---- */

static status_t run_phase(call_t *call, step_t *step)
{
    modify_t *modify = step->modify;
    if (modify->phase == MODIFY_SEARCH) {
        return search(call, step);
    }
    if (modify->phase == MODIFY_MISS) {
        return finish_miss(call, step);
    }
    bool is_done = false;
    TRY(listing_change_next(call, step->loop, step->modification, &modify->listing, &step->changes,
                            &is_done));
    modify->phase = is_done ? MODIFY_DONE : MODIFY_LISTED;
    return STATUS_OK;
}

/* Whether a step that has failed would change some document twice if it ran again. A delete of many
 * no longer finds what it has deleted. An update of many that was killed does not tell its count.
 */
static bool has_begun(const step_t *step, status_t failure)
{
    const operation_t *op = step->modification->op;
    const changes_t *changes = &step->changes;
    if (operation_removes(op) && operation_is_multi(op)) {
        return false;
    }
    return changes->matched > 0 || changes->upserted_id.value_type != BSON_TYPE_EOD ||
           (operation_is_multi(op) && changes->receipts &&
            status_has_code(failure, SERVER_QUERY_PLAN_KILLED));
}

status_t modify_step(call_t *call, const write_loop_t *loop, const modification_t *modification,
                     modify_t *modify)
{
    TRY(modification->refusal);
    step_t step = {.loop = loop, .modification = modification, .modify = modify};
    const status_t status = run_phase(call, &step);
    const changes_t *changes = &step.changes;
    modify->matched += changes->matched;
    modify->modified += changes->modified;
    if (changes->upserted_id.value_type != BSON_TYPE_EOD) {
        modify->upserted_id = arena_value(&call->call_arena, &changes->upserted_id);
    }
    modify->reply =
        status_is(status, FAILURE_OVERTAKEN) ? NULL : arena_copy(&call->call_arena, changes->reply);
    if (status && !call->in_callers_transaction && has_begun(&step, status)) {
        return loop_stop_midway(call, loop, status);
    }
    return status;
}
