/* Where nothing has to follow a change, it goes to the log's collections as it is. Otherwise its
 * documents are found first, and it is pinned to them, so that it is known which they were. */
#include "write/modify.h"

#include "base/clock.h"
#include "base/spool.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "catalog/restart.h"
#include "layout/names.h"
#include "layout/order.h"
#include "plan/cover.h"
#include "plan/update_effect.h"
#include "read/route.h"
#include "read/stream.h"
#include "server/commands.h"
#include "write/guarded_update.h"
#include "write/predict.h"
#include "write/transaction.h"

enum { PIECE_DOCUMENTS = 500, PIECE_BYTES = 1 << 20, RIVALRY_SECONDS = 120, UPSERT_TRIES = 100 };

/* What a read of the statement's filter runs into, the statement would have, as a write error.
 * But these fail a command as a whole: lack of rights, and the server's own state. */
static bool blame_statement(call_t *call)
{
    failure_t *failure = &call->failure;
    failure->of_statement = call_server_code(call) != 0 && failure->reply &&
                            !doc_has(failure->reply, "errorLabels") &&
                            !call_failed_by_server_state(call);
    return false;
}

static bool explain_with(call_t *call, const change_t *change, const bson_t *filter)
{
    const operation_t *op = change->op;
    const table_t *log = layout_log(&call->catalog->layout);
    const statement_t statement = {
        .op = op,
        .command_opts = change->command_opts,
        .collection = partition_name(&call->arena, call_logical(call), log, first_partition(log)),
        .filter = filter,
        .upsert = doc_flag(op->opts, "upsert")};
    const bson_t *explain =
        DOC(&call->arena, "explain", BCON_DOCUMENT(statement_command(call, &statement)),
            "verbosity", "queryPlanner");
    return run_internal_command(call, call->target.database, explain, NULL);
}

/* Explaining the statement makes the server parse it as it was written, and writes nothing. mongos
 * passes an upsert on only with an id. */
static bool parses_as_written(call_t *call, const change_t *change)
{
    const bson_t *filter = change->op->filter;
    return explain_with(call, change, filter) ||
           (call_tolerate(call, SERVER_SHARD_KEY_NOT_FOUND) &&
            explain_with(
                call, change,
                filter_and(&call->arena, filter, DOC(&call->arena, "_id", BCON_INT32(0)))));
}

/* Where a statement has several faults, the server picks which one to name. */
static bool fail_search(call_t *call, const change_t *change)
{
    blame_statement(call);
    if (!call->failure.of_statement) {
        return false;
    }
    const failure_t failure = call_take_failure(call);
    if (parses_as_written(call, change)) {
        return call_restore_failure(call, failure);
    }
    bson_destroy(failure.reply);
    return blame_statement(call);
}

static bool change_nothing(call_t *call, const change_t *change, statement_result_t *result);

static bool send_directly(call_t *call, const change_t *change, collection_set_t *collections,
                          statement_result_t *result)
{
    if (!inventory_narrow_if_wide(call, collections)) {
        return false;
    }
    statement_t statement = {
        .op = change->op, .command_opts = change->command_opts, .filter = change->op->filter};
    VEC_EACH (i, collections->names) {
        statement.collection = collections->names.items[i];
        if (!statement_send(call, &statement, result)) {
            return false;
        }
    }
    if ((result->matched == 0 || collections->names.count > 1) && !catalog_confirm(call)) {
        return false;
    }
    if (result->matched > 0 || !doc_flag(change->op->opts, "upsert")) {
        return true;
    }
    if (call->catalog->resharding && !call_in_transaction(call)) {
        return change_nothing(call, change, result);
    }
    /* Only now is it worth a round trip to make sure of the collection and its indexes. */
    destination_t destination =
        destination_of(call, collections->table, collections->partitions.items[0]);
    statement.upsert = true;
    return provision(call, &destination, 1, PROVISION_VERIFIED) &&
           statement_send(call, &statement, result);
}

static bool can_send_directly(call_t *call, const change_t *change,
                              const collection_set_t *collections)
{
    const operation_t *op = change->op;
    const bool upserts = doc_flag(op->opts, "upsert");
    /* In pieces, a change of many can go on after a switch. */
    if (call->catalog->resharding && operation_is_multi(op)) {
        return false;
    }
    /* mongos routes a write to one document only by its id. */
    if (call->catalog->deployment == DEPLOYMENT_CLUSTER && (upserts || !operation_is_multi(op))) {
        return false;
    }
    if (!upserts && !change->moves) {
        return collections->names.count == 1 || operation_is_multi(op);
    }
    return collections->names.count == 1 && !layout_has_query_tables(&call->catalog->layout) &&
           predict_stays(call, op, collections->partitions.items[0]);
}

static bool open_search(call_t *call, const change_t *change, const read_plan_t *plan,
                        stream_t **stream)
{
    const operation_t *op = change->op;
    bson_t *opts = pinned_find_options(call, change);
    doc_append_only(opts, op->opts, NAMES("hint", "sort"));
    if (!operation_is_multi(op)) {
        BSON_APPEND_INT32(opts, "limit", 1);
    }
    const operation_t find = {OP_FIND, op->filter, NULL, opts};
    collection_set_t collections;
    read_request_t request;
    if (!route_collections(call, &find, plan, &collections) ||
        !route_request(call, &find, &collections, true, &request)) {
        return false;
    }
    *stream = stream_open(call, &request);
    return true;
}

static bool change_nothing(call_t *call, const change_t *change, statement_result_t *result)
{
    const table_t *log = layout_log(&call->catalog->layout);
    const bool upserts = doc_flag(change->op->opts, "upsert");
    partition_t partition = first_partition(log);
    bson_value_t id = {.value_type = BSON_TYPE_OID};
    if (upserts && !predict_upsert(call, change->op, change->read_opts, &partition, &id)) {
        return fail_search(call, change);
    }
    destination_t destination = destination_of(call, log, partition);
    return (!upserts || provision(call, &destination, 1, PROVISION_VERIFIED)) &&
           pinned_apply_to_none(call, change, &destination, &id, result);
}

static bool check_piece(call_t *call, const change_t *change, const docs_t *found)
{
    return !change->places || predict_update(call, change->op, change->read_opts,
                                             doc_string(found->items[0], SOURCE_FIELD), found);
}

static bool fail_from_rivalry(call_t *call)
{
    return CALL_FAIL(call, APPSHARD_ERROR_LIMIT,
                     "other writers changed the document first for %d seconds on end; try again",
                     RIVALRY_SECONDS);
}

/* `found_any` is false when the search found nothing. */
static bool change_one(call_t *call, const change_t *change, const read_plan_t *plan,
                       bool *found_any, statement_result_t *result)
{
    const int64_t deadline = clock_after_seconds(RIVALRY_SECONDS);
    while (!clock_passed(deadline)) {
        const arena_t mark = call->arena;
        stream_t *stream;
        const bson_t *doc;
        *found_any = open_search(call, change, plan, &stream) && stream_next(stream, &doc);
        if (!*found_any) {
            return !call_failed(call) || fail_search(call, change);
        }
        const docs_t found = {&doc, 1, 1};
        if (!check_piece(call, change, &found)) {
            return fail_search(call, change);
        }
        if (!pinned_apply(call, change, doc_string(doc, SOURCE_FIELD), &found, result)) {
            return false;
        }
        if (result->matched > 0) {
            return true;
        }
        result->reply = NULL;
        arena_rewind(&call->arena, &mark);
    }
    return fail_from_rivalry(call);
}

static bool spool_piece(call_t *call, const change_t *change, const docs_t *found, spool_t *pieces)
{
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, *found) {
        const bson_value_t id = doc_value(found->items[i], "_id");
        list_add_value(&ids, &id);
    }
    return check_piece(call, change, found) &&
           spool_add(pieces,
                     DOC(&call->arena, "collection",
                         BCON_UTF8(doc_string(found->items[0], SOURCE_FIELD)), "ids",
                         BCON_ARRAY(ids.doc)),
                     &call->failure.error);
}

/* All documents are listed and checked before the first is changed. So a refusal changes nothing,
 * and a document that moves is not met again at its new place. */
static bool list_pieces(call_t *call, const change_t *change, stream_t *stream, spool_t *pieces,
                        bool *found_any)
{
    const bson_t *doc;
    bool more = stream_next(stream, &doc);
    *found_any = more;
    while (more) {
        const arena_t mark = call->arena;
        docs_t found = {0};
        size_t bytes = 0;
        do {
            VEC_PUSH(&call->arena, found, arena_copy(&call->arena, doc));
            bytes += doc->len;
            more = stream_next(stream, &doc);
        } while (more && found.count < PIECE_DOCUMENTS && bytes < PIECE_BYTES &&
                 strcmp(doc_string(doc, SOURCE_FIELD), doc_string(found.items[0], SOURCE_FIELD)) ==
                     0);
        if (call_failed(call) || !spool_piece(call, change, &found, pieces)) {
            return false;
        }
        arena_rewind(&call->arena, &mark);
    }
    return !call_failed(call);
}

/* Without a transaction, a rival may change a document between its reading and its pinned change.
 * That is repeated only for a delete or for one document, where it cannot happen twice. */
static bool change_ids(call_t *call, const change_t *change, const char *collection,
                       const bson_t *ids, statement_result_t *result)
{
    const bool repeatable = operation_removes(change->op) || bson_count_keys(ids) == 1;
    const int64_t deadline = clock_after_seconds(RIVALRY_SECONDS);
    while (!clock_passed(deadline)) {
        const arena_t mark = call->arena;
        const int64_t before = result->matched;
        size_t found;
        const bool ok = pinned_apply_to_ids(call, change, collection, ids, &found, result);
        arena_rewind(&call->arena, &mark);
        if (!ok || !repeatable || (size_t)(result->matched - before) == found) {
            return ok;
        }
    }
    return fail_from_rivalry(call);
}

/* Leaves in `ids` those that are still to be changed. */
static bool change_piece(call_t *call, const change_t *change, const char *collection,
                         const bson_t **ids, statement_result_t *result)
{
    /* Without a transaction, a refusal or a switch must find each document either done or not. */
    const bool one_by_one =
        call->catalog->deployment == DEPLOYMENT_STANDALONE &&
        (change->places || (call->catalog->resharding && !operation_removes(change->op)));
    if (!one_by_one) {
        /* A plain collection keeps what it changed before an error, and a transaction does not. */
        const bool undone_on_error =
            can_transact(call) && (change->moves || change->has_rows || call->catalog->resharding);
        if (change_ids(call, change, collection, *ids, result) || !undone_on_error ||
            !call->failure.of_statement) {
            return !call_failed(call);
        }
        call_clear_failure(call);
    }
    list_t rest = list_new(&call->arena);
    DOC_EACH (id, *ids) {
        if (rest.count > 0 ||
            !change_ids(call, change, collection, DOC(&call->arena, "0", BCON_ITER(&id)), result)) {
            list_add_iter(&rest, &id);
        }
    }
    *ids = rest.doc;
    return rest.count == 0;
}

static bool change_many(call_t *call, const change_t *change, const read_plan_t *plan,
                        bool *found_any, statement_result_t *result);

/* After a switch the documents of a piece lie elsewhere, and other rows follow them. */
static bool change_relocated(call_t *call, const change_t *change, const bson_t *ids,
                             statement_result_t *result)
{
    operation_t op = *change->op;
    op.filter = filter_and(&call->arena, filter_is_random(op.filter) ? NULL : op.filter,
                           DOC(&call->arena, "_id", "{", "$in", BCON_ARRAY(ids), "}"));
    op.opts = doc_except(&call->arena, op.opts, NAMES("hint"));
    const change_t anew = change_describe(call, &op, change->command_opts);
    const plan_input_t input = catalog_plan_input(call);
    const read_plan_t plan = read_plan_whole(&call->arena, &input, op.filter, true);
    bool found_any;
    return change_many(call, &anew, &plan, &found_any, result);
}

static bool change_many(call_t *call, const change_t *change, const read_plan_t *plan,
                        bool *found_any, statement_result_t *result)
{
    const catalog_t *planned = call->catalog;
    spool_t *pieces = spool_new(&call->arena);
    stream_t *stream;
    if (!open_search(call, change, plan, &stream) ||
        !list_pieces(call, change, stream, pieces, found_any)) {
        return fail_search(call, change);
    }
    const bson_t *piece;
    while (spool_next(pieces, &piece, &call->failure.error) && piece) {
        const arena_t mark = call->arena;
        const bson_t *ids = doc_child(&call->arena, piece, "ids");
        const bool in_place = catalog_same_places(planned, call->catalog);
        if (!(in_place &&
              change_piece(call, change, doc_string(piece, "collection"), &ids, result)) &&
            !((!in_place || (!result->in_doubt && switchover_retry(call, planned))) &&
              change_relocated(call, change, ids, result))) {
            return false;
        }
        arena_rewind(&call->arena, &mark);
    }
    return !call_failed(call);
}

/* Where the filter is just the key that was taken, the server itself would try again. */
static bool asks_for_the_duplicate(call_t *call, const operation_t *op)
{
    const bson_t *taken = doc_child(&call->arena, call->failure.reply, "keyValue");
    const assignments_t seed = upsert_seed(&call->arena, op->filter);
    size_t equal = 0;
    DOC_EACH (field, taken) {
        const bson_value_t value = iter_value(&field);
        VEC_EACH (i, seed) {
            equal += iter_is(&field, seed.items[i].path) &&
                             value_compare(&value, &seed.items[i].value) == 0
                         ? 1
                         : 0;
        }
    }
    return taken && equal == bson_count_keys(taken) && equal == bson_count_keys(op->filter);
}

static bool find_and_change(call_t *call, const change_t *change, const read_plan_t *plan,
                            statement_result_t *result)
{
    /* A rival may insert the document between the search and the upsert. */
    for (int tries = 1;; tries++) {
        bool found_any = false;
        if (!(operation_is_multi(change->op) ? change_many : change_one)(call, change, plan,
                                                                         &found_any, result)) {
            return false;
        }
        if (found_any || change_nothing(call, change, result)) {
            return true;
        }
        if (call->in_callers_transaction ||
            tries >= (asks_for_the_duplicate(call, change->op) ? UPSERT_TRIES : 2) ||
            !call_tolerate(call, SERVER_DUPLICATE_KEY)) {
            return false;
        }
    }
}

bool modify_run(call_t *call, const operation_t *op, const bson_t *command_opts,
                statement_result_t *result)
{
    read_plan_t plan;
    if (!route_plan(call, op, &plan)) {
        return false;
    }
    const change_t change = change_describe(call, op, command_opts);
    /* The server allows no $expr in an upsert, and not every step here asks for one. */
    if (doc_flag(op->opts, "upsert") && doc_mentions(op->filter, NAMES("$expr", "$sampleRate")) &&
        !parses_as_written(call, &change)) {
        return blame_statement(call);
    }
    if (plan.access == ACCESS_WHOLE && !change.has_rows) {
        collection_set_t collections;
        if (!route_collections(call, op, &plan, &collections)) {
            return false;
        }
        const bool may_last = operation_is_multi(op) && !operation_removes(op) &&
                              (collections.names.count > 1 || !plan.pruned.keyed);
        if (may_last && !catalog_confirm(call)) {
            return false;
        }
        if (can_send_directly(call, &change, &collections)) {
            return send_directly(call, &change, &collections, result);
        }
    }
    return find_and_change(call, &change, &plan, result);
}
