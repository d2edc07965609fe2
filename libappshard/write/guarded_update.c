#include "write/guarded_update.h"

#include "catalog/cluster_placement.h"
#include "catalog/restart.h"
#include "layout/order.h"
#include "plan/update_effect.h"
#include "read/collect.h"
#include "server/time_limit.h"
#include "write/move.h"
#include "write/precondition.h"
#include "write/query_rows.h"
#include "write/transaction.h"

bson_t *guarded_update_find_options(call_t *call, const modification_t *modification,
                                    bool with_sizes)
{
    bson_t *projection = partition_key_projection(&call->arena, catalog_layout(call));
    BSON_APPEND_DOCUMENT(projection, GUARD_FIELD, modification->guard);
    if (with_sizes) {
        BCON_APPEND(projection, SIZE_FIELD, "{", "$bsonSize", "$$ROOT", "}");
    }
    bson_t *opts = DOC(&call->arena, "projection", BCON_DOCUMENT(projection));
    bson_concat(opts, modification->read_opts);
    return opts;
}

/* ---- After the log is written ---- */

/* The work that a write to the log leaves. */
typedef struct {
    dirty_docs_t dirty;
    intents_t intents;
    bool may_move;
    bool changes_rows;
} follow_up_t;

static status_t move_and_sync(call_t *call, follow_up_t *follow_up)
{
    if (follow_up->may_move) {
        const catalog_t *planned = call->catalog;
        const status_t moved = move_misplaced(call, &follow_up->dirty);
        /* A reshard copies each document to its right collection, so a switch ends the move. */
        if (moved) {
            retry_t retry = {0};
            TRY(restart_after(call, &retry, moved, planned));
        }
    }
    if (follow_up->changes_rows) {
        return query_rows_sync(call, &follow_up->dirty, &follow_up->intents);
    }
    return STATUS_OK;
}

/* Without a transaction, even a statement that failed may have changed some documents, so the work
 * is done after a failure too. That failure, `log_status`, is returned ahead of any other. */
static status_t finish_write(call_t *call, follow_up_t *follow_up, status_t log_status)
{
    const bool is_in_doubt = status_is(log_status, FAILURE_OUTCOME_UNKNOWN);
    if (is_in_doubt && (follow_up->may_move || follow_up->changes_rows)) {
        transaction_abort_callers(call, log_status);
    }
    if (log_status && call_in_transaction(call)) {
        return log_status;
    }
    if (status_is(log_status, FAILURE_UNREACHABLE)) {
        status_ignore(intents_abandon(call, &follow_up->intents, &follow_up->dirty, log_status));
        return log_status;
    }
    /* A write whose answer was lost may reach the log later still, so its intents must stay. */
    if (is_in_doubt) {
        follow_up->intents.count = 0;
    }
    status_t status;
    if (call_in_transaction(call)) {
        status = move_and_sync(call, follow_up);
        transaction_abort_callers(call, status);
    } else {
        time_limit_suspend(call);
        status = move_and_sync(call, follow_up);
        time_limit_resume(call);
    }
    return log_status ? log_status : status;
}

/* ---- The bodies, which a transaction may run several times ---- */

typedef struct {
    const modification_t *modification;
    const char *collection;
    const docs_t *found; /* The input of update_found(). */
    const bson_t *ids;   /* The input of update_ids(). */

    size_t found_count;
    statement_result_t result;
} attempt_t;

static bool may_move_any(call_t *call, const modification_t *modification, const docs_t *found)
{
    for (size_t i = 0; modification->plan.may_move && i < found->count; i++) {
        if (!predict_stays(call, modification->op, found->items[i])) {
            return true;
        }
    }
    return false;
}

/* Before MongoDB 8.0, mongos cannot route a write of one document by an id that holds text, if the
 * write has a collation. It does send a write of many, which the guard keeps to that document. */
static status_t make_routable(call_t *call, const bson_t *found, statement_t *statement)
{
    const operation_t *op = statement->op;
    const bson_type_t id_type = doc_value(found, "_id").value_type;
    const bool id_may_hold_text = id_type == BSON_TYPE_UTF8 || id_type == BSON_TYPE_DOCUMENT;
    if (!id_may_hold_text || !doc_has_collation(op->opts) || operation_is_multi(op) ||
        call->catalog->server.is_8_or_later || !cluster_placement_is_on(call) ||
        cluster_placement_obstacle(call, catalog_log(call))) {
        return STATUS_OK;
    }
    if (op->kind == OP_FIND_AND_MODIFY ||
        (op->kind == OP_UPDATE && update_form(op->body) == UPDATE_REPLACEMENT)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "before MongoDB 8.0, a cluster cannot replace or find-and-modify a "
                              "document with a text id under a collation; find its _id first, and "
                              "write by that without the collation");
    }
    statement->as_many = true;
    return STATUS_OK;
}

static status_t update_documents(call_t *call, attempt_t *attempt, const docs_t *found)
{
    const modification_t *modification = attempt->modification;
    statement_t statement = {
        .op = modification->op,
        .command_opts = modification->command_opts,
        .collection = attempt->collection,
        .filter = precondition_unchanged(call, modification->op, modification->guard, found),
        .by_id = true};
    TRY(make_routable(call, found->items[0], &statement));
    follow_up_t follow_up = {.may_move = may_move_any(call, modification, found),
                             .changes_rows = modification->plan.changes_rows};
    VEC_EACH (i, *found) {
        const dirty_doc_t dirty = {.id = doc_value(found->items[i], "_id"),
                                   .log_collection = attempt->collection,
                                   .before = found->items[i]};
        VEC_PUSH(&call->arena, follow_up.dirty, dirty);
    }
    if (modification->plan.atomicity == ATOMICITY_LOG_FIRST) {
        TRY(intents_add(call, &follow_up.intents, &follow_up.dirty));
    }
    if (follow_up.changes_rows && !operation_removes(modification->op)) {
        TRY(query_rows_before_update(call, &follow_up.dirty));
    }
    const status_t status = statement_send(call, &statement, &attempt->result);
    if (!status && attempt->result.matched == 0) {
        intents_finish(call, &follow_up.intents);
        return catalog_confirm(call);
    }
    const bool has_removed_all = operation_removes(modification->op) && call_in_transaction(call) &&
                                 attempt->result.matched == (int64_t)found->count;
    VEC_EACH (i, follow_up.dirty) {
        follow_up.dirty.items[i].is_removed = has_removed_all;
    }
    return finish_write(call, &follow_up, status);
}

static status_t update_found(call_t *call, void *context)
{
    attempt_t *attempt = context;
    attempt->result = (statement_result_t){0};
    return update_documents(call, attempt, attempt->found);
}

static status_t read_by_ids(call_t *call, const attempt_t *attempt, docs_t *found)
{
    arena_t *arena = &call->arena;
    VEC(bson_value_t) wanted = {0};
    DOC_EACH (id, attempt->ids) {
        VEC_PUSH(arena, wanted, iter_value(&id));
    }
    if (wanted.count == 0) {
        return STATUS_OK;
    }
    qsort(wanted.items, wanted.count, sizeof(bson_value_t), value_compare_untyped);
    const bson_t *filter = precondition_ids(call, attempt->modification->op, attempt->ids);
    const collection_set_t collections =
        collection_set_of_one(arena, catalog_log(call), attempt->collection, filter);
    docs_t docs = {0};
    TRY(collect_docs(call, &collections,
                     guarded_update_find_options(call, attempt->modification, false), REQUEST_PLAIN,
                     &docs));
    /* Under a collation the filter also matches other ids, which belong to other batches. */
    VEC_EACH (i, docs) {
        const bson_value_t id = doc_value(docs.items[i], "_id");
        if (bsearch(&id, wanted.items, wanted.count, sizeof(bson_value_t), value_compare_untyped)) {
            VEC_PUSH(arena, *found, docs.items[i]);
        }
    }
    return STATUS_OK;
}

static status_t update_ids(call_t *call, void *context)
{
    attempt_t *attempt = context;
    attempt->result = (statement_result_t){0};
    docs_t found = {0};
    TRY(read_by_ids(call, attempt, &found));
    attempt->found_count = found.count;
    if (found.count == 0) {
        return catalog_confirm(call);
    }
    return update_documents(call, attempt, &found);
}

static status_t run_attempt(call_t *call, transaction_body_t body, attempt_t *attempt,
                            statement_result_t *result)
{
    if (attempt->modification->plan.atomicity == ATOMICITY_OWN_TRANSACTION) {
        TRY(transaction_run(call, body, attempt));
        statement_result_add(result, &attempt->result);
        return STATUS_OK;
    }
    const status_t status = body(call, attempt);
    statement_result_add(result, &attempt->result);
    return status;
}

status_t guarded_update_found(call_t *call, const modification_t *modification,
                              const char *collection, const docs_t *found,
                              statement_result_t *result)
{
    attempt_t attempt = {.modification = modification, .collection = collection, .found = found};
    return run_attempt(call, update_found, &attempt, result);
}

status_t guarded_update_ids(call_t *call, const modification_t *modification,
                            const char *collection, const bson_t *ids, size_t *found,
                            statement_result_t *result)
{
    attempt_t attempt = {.modification = modification, .collection = collection, .ids = ids};
    const status_t status = run_attempt(call, update_ids, &attempt, result);
    *found = attempt.found_count;
    return status;
}

/* ---- Where nothing matches ---- */

/* Makes the upsert store the id that was predicted for it. A pipeline gets it in a last stage,
 * because its own stages would see an id that came from the filter. */
static void impose_id(call_t *call, const bson_value_t *id, statement_t *statement)
{
    arena_t *arena = &call->arena;
    if (update_form(statement->op->body) != UPDATE_PIPELINE) {
        statement->filter = precondition_none(call, statement->op, id, true);
        return;
    }
    list_t stages = list_new(arena);
    list_add_all(&stages, statement->op->body);
    list_add(&stages, DOC(arena, "$set", "{", "_id", BCON_OID(&id->value.v_oid), "}"));
    operation_t *op = arena_alloc(arena, sizeof *op);
    *op = *statement->op;
    op->body = stages.doc;
    statement->op = op;
}

static status_t send_upsert(call_t *call, const modification_t *modification,
                            const upsert_prediction_t *prediction, statement_t *statement,
                            statement_result_t *result)
{
    /* Without a transaction the id must be known beforehand: the intent names it, and a document
     * could not be moved safely afterwards. */
    if (prediction->id_is_generated && !call_in_transaction(call)) {
        impose_id(call, &prediction->id, statement);
    }
    dirty_doc_t dirty = {.id = prediction->id, .log_collection = statement->collection};
    follow_up_t follow_up = {.dirty = {&dirty, 1, 1}, .changes_rows = true};
    if (modification->plan.upsert_atomicity == ATOMICITY_LOG_FIRST) {
        TRY(intents_add(call, &follow_up.intents, &follow_up.dirty));
    }
    const status_t status = statement_send(call, statement, result);
    if (status_has_code(status, SERVER_SHARD_KEY_NOT_FOUND)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "a cluster cannot route this upsert, as when its filter can never be "
                              "true; insert the document instead");
    }
    if (result->upserted_id.value_type != BSON_TYPE_EOD) {
        dirty.id = result->upserted_id;
        dirty.is_new = true;
        /* The prediction may have been wrong where the server made up a value. */
        follow_up.may_move = table_is_partitioned(catalog_log(call));
    } else if (!status) {
        intents_finish(call, &follow_up.intents);
        return STATUS_OK;
    }
    /* The document may be stored even after an error, such as one in findAndModify's projection. */
    return finish_write(call, &follow_up, status);
}

status_t guarded_update_none(call_t *call, const modification_t *modification,
                             const destination_t *destination,
                             const upsert_prediction_t *prediction, statement_result_t *result)
{
    const operation_t *op = modification->op;
    statement_t statement = {.op = op,
                             .command_opts = modification->command_opts,
                             .collection = destination->name,
                             .filter = precondition_none(call, op, &prediction->id, false),
                             .upsert = doc_flag(op->opts, "upsert"),
                             .by_id = true};
    if (!statement.upsert) {
        return statement_send(call, &statement, result);
    }
    /* Between a switch's rename and its fence, an upsert would make the old collection again. The
     * expected UUID prevents that. findAndModify takes none; see catalog/late_write.h. */
    if (op->kind == OP_UPDATE && catalog_is_resharding(call) && !call_in_transaction(call)) {
        statement.expected = destination;
    }
    return send_upsert(call, modification, prediction, &statement, result);
}
