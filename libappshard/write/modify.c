/* A modification takes one of two ways.
 *
 * If no row must follow it and no document can move, it is sent as it is to each collection of the
 * log in which it can match.
 *
 * Otherwise the library must know which documents it changes. It then searches for them first, and
 * changes them with a guarded update. If the search finds nothing, the statement is still sent, so
 * that the server validates it or upserts. */
#include "write/modify.h"

#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "layout/order.h"
#include "plan/update_effect.h"
#include "read/resolve.h"
#include "server/retry.h"
#include "write/modify_many.h"
#include "write/predict.h"
#include "write/search.h"

static bool is_upsert(const operation_t *op)
{
    return doc_flag(op->opts, "upsert");
}

static status_t upsert_or_validate(call_t *call, const modification_t *modification,
                                   statement_result_t *result)
{
    const operation_t *op = modification->op;
    const table_t *log = catalog_log(call);
    upsert_prediction_t prediction = {first_partition(log), {.value_type = BSON_TYPE_OID}};
    if (is_upsert(op)) {
        const status_t predicted = predict_upsert(call, op, modification->read_opts, &prediction);
        TRY(search_blame_statement(call, modification, predicted));
    }
    destination_t destination = destination_of(call, log, prediction.partition);
    if (is_upsert(op)) {
        TRY(provision(call, &destination, 1, PROVISION_VERIFIED));
    }
    return guarded_update_none(call, modification, &destination, &prediction.id, result);
}

/* ---- Sending the statement as it is ---- */

static bool can_send_directly(call_t *call, const modification_t *modification,
                              const collection_set_t *collections)
{
    const operation_t *op = modification->op;
    /* A switch may cut a write of many short, and only one that goes in batches can go on. */
    if (catalog_is_resharding(call) && operation_is_multi(op)) {
        return false;
    }
    /* Each collection is sharded on `_id`, and mongos needs the shard key to write one document. */
    if (catalog_deployment(call) == DEPLOYMENT_CLUSTER &&
        (is_upsert(op) || !operation_is_multi(op))) {
        return false;
    }
    if (!is_upsert(op) && !modification->may_move) {
        return collections->names.count == 1 || operation_is_multi(op);
    }
    return collections->names.count == 1 && !layout_has_query_tables(catalog_layout(call)) &&
           predict_stays(call, op, collections->partitions.items[0]);
}

static status_t send_directly(call_t *call, const modification_t *modification,
                              collection_set_t *collections, statement_result_t *result)
{
    const operation_t *op = modification->op;
    TRY(inventory_narrow_if_wide(call, collections));
    /* An upsert goes out as a plain update first. Most match, and only one that does not is worth
     * the round trip that makes sure of its collection and that collection's indexes. */
    statement_t statement = {
        .op = op, .command_opts = modification->command_opts, .filter = op->filter};
    VEC_EACH (i, collections->names) {
        statement.collection = collections->names.items[i];
        TRY(statement_send(call, &statement, result));
    }
    if (result->matched == 0 || collections->names.count > 1) {
        TRY(catalog_confirm(call));
    }
    if (result->matched > 0 || !is_upsert(op)) {
        return STATUS_OK;
    }
    if (catalog_is_resharding(call) && !call_in_transaction(call)) {
        return upsert_or_validate(call, modification, result);
    }
    destination_t destination =
        destination_of(call, collections->table, collections->partitions.items[0]);
    TRY(provision(call, &destination, 1, PROVISION_VERIFIED));
    statement.upsert = true;
    return statement_send(call, &statement, result);
}

/* ---- Searching first ---- */

/* Sets `doc` to the match, or to NULL if there is none. */
static status_t find_one_match(call_t *call, const modification_t *modification,
                               const read_plan_t *plan, const bson_t **doc)
{
    stream_t *stream;
    TRY(search_open(call, modification, plan, &stream));
    TRY(stream_next(stream, doc));
    if (!*doc) {
        return STATUS_OK;
    }
    const docs_t found = {doc, 1, 1};
    return search_check_matches(call, modification, &found);
}

static status_t modify_one(call_t *call, const modification_t *modification,
                           const read_plan_t *plan, bool *found_any, statement_result_t *result)
{
    retry_t retry = {0};
    do {
        const arena_t mark = call->arena;
        const bson_t *doc = NULL;
        const status_t searched = find_one_match(call, modification, plan, &doc);
        TRY(search_blame_statement(call, modification, searched));
        *found_any = doc != NULL;
        if (!doc) {
            return STATUS_OK;
        }
        const docs_t found = {&doc, 1, 1};
        TRY(guarded_update_found(call, modification, doc_string(doc, SOURCE_FIELD), &found,
                                 result));
        if (result->matched > 0) {
            return STATUS_OK;
        }
        /* The precondition failed, because another writer changed the document since the search. */
        result->reply = NULL;
        arena_rewind(&call->arena, &mark);
    } while (retry_allowed(call, &retry, RETRY_CONCURRENT_CHANGE));
    return search_conflict_timeout(call);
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
static bool should_search_again(call_t *call, const operation_t *op, retry_t *retry,
                                status_t upserted)
{
    if (!status_has_code(upserted, SERVER_DUPLICATE_KEY) || call->in_callers_transaction) {
        return false;
    }
    const bool is_match = filter_is_duplicate_key(call, op, upserted);
    return retry_allowed(call, retry, is_match ? RETRY_LOST_RACE : RETRY_DUPLICATE_KEY);
}

static status_t search_and_modify(call_t *call, const modification_t *modification,
                                  const read_plan_t *plan, statement_result_t *result)
{
    retry_t retry = {0};
    status_t status;
    do {
        bool found_any = false;
        if (operation_is_multi(modification->op)) {
            TRY(modify_many(call, modification, plan, &found_any, result));
        } else {
            TRY(modify_one(call, modification, plan, &found_any, result));
        }
        if (found_any) {
            return STATUS_OK;
        }
        status = upsert_or_validate(call, modification, result);
    } while (should_search_again(call, modification->op, &retry, status));
    return status;
}

status_t modify_run(call_t *call, const operation_t *op, const bson_t *command_opts,
                    statement_result_t *result)
{
    read_plan_t plan;
    TRY(route_plan(call, op, &plan));
    const modification_t modification = modification_describe(call, op, command_opts);
    /* The server rejects $expr in the filter of an upsert. The steps below send the statement
     * without `upsert` for as long as it matches, and the server would let it pass there. */
    if (is_upsert(op) && doc_mentions(op->filter, NAMES("$expr", "$sampleRate"))) {
        TRY(search_validate_statement(call, &modification));
    }
    if (plan.access != ACCESS_WHOLE || modification.changes_rows) {
        return search_and_modify(call, &modification, &plan, result);
    }
    collection_set_t collections;
    TRY(resolve_collections(call, op, &plan, &collections));
    /* An update of many cannot start again once it has begun. So before one that may take long, the
     * call makes sure that it knows of any reshard. */
    const bool may_take_long = operation_is_multi(op) && !operation_removes(op) &&
                               (collections.names.count > 1 || !plan.pruned.keyed);
    if (may_take_long) {
        TRY(catalog_confirm(call));
    }
    if (can_send_directly(call, &modification, &collections)) {
        return send_directly(call, &modification, &collections, result);
    }
    return search_and_modify(call, &modification, &plan, result);
}
