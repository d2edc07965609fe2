/* Carries out the write plan of an update, a delete or a find-and-modify.
 *
 * If the search of a guarded update finds nothing, the statement is still sent, so that the server
 * validates it or upserts. */
#include "write/modify.h"

#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "layout/order.h"
#include "plan/update_effect.h"
#include "read/resolve.h"
#include "server/retry.h"
#include "write/modify_many.h"
#include "write/search.h"
#include "write/setting.h"
#include "write/upsert.h"

/* ---- Sending the statement as it is ---- */

static status_t send_directly(call_t *call, const modification_t *modification,
                              collection_set_t *collections, bool *found_any,
                              statement_result_t *result)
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
    *found_any = result->matched > 0;
    if (!*found_any || collections->names.count > 1) {
        return catalog_confirm(call);
    }
    return STATUS_OK;
}

static status_t upsert_directly(call_t *call, const modification_t *modification,
                                statement_result_t *result)
{
    destination_t destination =
        destination_of(call, catalog_log(call), modification->plan.partition);
    TRY(provision(call, &destination, 1, PROVISION_VERIFIED));
    const statement_t statement = {.op = modification->op,
                                   .command_opts = modification->command_opts,
                                   .collection = destination.name,
                                   .filter = modification->op->filter,
                                   .upsert = true};
    return statement_send(call, &statement, result);
}

/* ---- Searching first ---- */

/* Sets `doc` to the match, or to NULL if there is none. */
static status_t find_one_match(call_t *call, const modification_t *modification, bool trusts_rows,
                               const bson_t **doc)
{
    if (trusts_rows) {
        TRY(search_by_row(call, modification, doc));
    } else {
        stream_t *stream;
        TRY(search_open(call, modification, &stream));
        TRY(stream_next(stream, doc));
    }
    if (!*doc) {
        return STATUS_OK;
    }
    const docs_t found = {doc, 1, 1};
    return search_check_matches(call, modification, &found);
}

static status_t modify_one(call_t *call, const modification_t *modification, bool *found_any,
                           statement_result_t *result)
{
    retry_t retry = {0};
    bool trusts_rows = modification->plan.is_found_by_row;
    do {
        const arena_t mark = call->arena;
        const bson_t *doc = NULL;
        const status_t searched = find_one_match(call, modification, trusts_rows, &doc);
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
        /* The precondition failed, because another writer changed the document since the search,
         * or because its row is behind. */
        trusts_rows = false;
        result->reply = NULL;
        arena_rewind(&call->arena, &mark);
    } while (retry_allowed(call, &retry, RETRY_CONCURRENT_CHANGE));
    return search_conflict_timeout(call);
}

/* ---- Either way, and then the upsert ---- */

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

/* Names the collections of a statement that is to be sent as it is. An update of many cannot start
 * again once it has begun, so before a long one the call makes sure that it knows of any reshard.
 */
static status_t prepare_direct(call_t *call, modification_t *modification,
                               collection_set_t *collections)
{
    const operation_t *op = modification->op;
    TRY(resolve_collections(call, op, &modification->search, collections));
    if (operation_is_multi(op) && !operation_removes(op) &&
        (collections->names.count > 1 || !modification->search.pruned.keyed)) {
        TRY(catalog_confirm(call));
    }
    modification_keep_current(call, modification);
    return STATUS_OK;
}

static status_t change_matches(call_t *call, modification_t *modification, bool *found_any,
                               statement_result_t *result)
{
    collection_set_t collections = {0};
    if (modification->plan.strategy == WRITE_DIRECT) {
        TRY(prepare_direct(call, modification, &collections));
    }
    switch (modification->plan.strategy) {
    case WRITE_DIRECT:
        return send_directly(call, modification, &collections, found_any, result);
    case WRITE_GUARDED_IN_SNAPSHOT:
        return modify_many_in_snapshot(call, modification, found_any, result);
    case WRITE_REFUSED:
        return write_setting_refusal(call);
    case WRITE_GUARDED:
    case WRITE_INSERT:
        break;
    }
    if (operation_is_multi(modification->op)) {
        return modify_many(call, modification, found_any, result);
    }
    return modify_one(call, modification, found_any, result);
}

/* Sets `has_match` as upsert_or_validate() does. */
static status_t finish_without_match(call_t *call, const modification_t *modification,
                                     bool *has_match, statement_result_t *result)
{
    if (modification->plan.upsert == UPSERT_DIRECT) {
        return upsert_directly(call, modification, result);
    }
    return upsert_or_validate(call, modification, has_match, result);
}

static status_t carry_out(call_t *call, modification_t *modification, statement_result_t *result)
{
    retry_t retry = {0};
    for (;;) {
        bool has_match = false;
        TRY(change_matches(call, modification, &has_match, result));
        if (has_match) {
            return STATUS_OK;
        }
        const bool is_validated = modification->plan.strategy == WRITE_DIRECT;
        modification_keep_current(call, modification);
        if (is_validated && modification->plan.upsert == UPSERT_NONE) {
            return STATUS_OK;
        }
        const status_t status = finish_without_match(call, modification, &has_match, result);
        if (should_search_again(call, modification->op, &retry, status)) {
            continue;
        }
        if (status || !has_match) {
            return status;
        }
        /* A match has appeared since the search. */
        if (!retry_allowed(call, &retry, RETRY_CONCURRENT_CHANGE)) {
            return search_conflict_timeout(call);
        }
    }
}

status_t modify_run(call_t *call, const operation_t *op, const bson_t *command_opts,
                    statement_result_t *result)
{
    read_plan_t search;
    TRY(route_name_hint(call, &op));
    TRY(route_plan(call, op, &search));
    modification_t modification = modification_describe(call, op, command_opts, &search);
    /* The server rejects $expr in the filter of an upsert. The steps below send the statement
     * without `upsert` for as long as it matches, and the server would let it pass there. */
    if (doc_flag(op->opts, "upsert") && doc_mentions(op->filter, NAMES("$expr", "$sampleRate"))) {
        TRY(search_validate_statement(call, &modification));
    }
    return carry_out(call, &modification, result);
}
