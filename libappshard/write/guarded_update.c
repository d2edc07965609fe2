#include "write/guarded_update.h"

#include "catalog/restart.h"
#include "layout/order.h"
#include "plan/update_effect.h"
#include "read/collect.h"
#include "server/driver_quirks.h"
#include "write/backlog.h"
#include "write/move.h"
#include "write/precondition.h"
#include "write/query_rows.h"
#include "write/transaction.h"

modification_t modification_describe(call_t *call, const operation_t *op,
                                     const bson_t *command_opts)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = catalog_layout(call);
    bson_t *read_opts =
        doc_only(arena, op->opts, NAMES("collation", "let", "comment", "maxTimeMS"));
    doc_append_only(read_opts, command_opts, NAMES("let", "comment", "maxTimeMS"));
    modification_t modification = {.op = op, .command_opts = command_opts, .read_opts = read_opts};
    if (operation_removes(op)) {
        modification.changes_rows = layout_has_query_tables(layout);
    } else {
        const strings_t all_keys = layout_partition_keys(arena, layout);
        const strings_t log_key = table_partition_key(arena, layout_log(layout));
        const strings_t copied = layout_copied_fields(arena, layout);
        modification.changes_partition_key = update_touches(op->body, &all_keys);
        modification.may_move = update_touches(op->body, &log_key);
        modification.changes_rows = update_touches(op->body, &copied);
    }
    /* Only a write that can take a row out of its partition must know where the row was. */
    const bool may_remove_rows = modification.changes_partition_key || operation_removes(op);
    modification.hash = precondition_hash(call, op, may_remove_rows);
    return modification;
}

bson_t *guarded_update_find_options(call_t *call, const modification_t *modification)
{
    bson_t *projection = partition_key_projection(&call->arena, catalog_layout(call));
    BSON_APPEND_DOCUMENT(projection, HASH_FIELD, modification->hash);
    bson_t *opts = DOC(&call->arena, "projection", BCON_DOCUMENT(projection));
    bson_concat(opts, modification->read_opts);
    return opts;
}

/* ---- After the log is written ---- */

/* The work that a write to the log leaves. */
typedef struct {
    dirty_docs_t dirty;
    bool may_move;
    bool changes_rows;
} aftermath_t;

static status_t move_and_sync(call_t *call, aftermath_t *aftermath)
{
    if (aftermath->may_move) {
        const catalog_t *planned = call->catalog;
        const status_t moved = move_misplaced(call, &aftermath->dirty);
        /* A reshard copies each document to its right collection, so a switch ends the move. */
        if (moved) {
            retry_t retry = {0};
            TRY(restart_after(call, &retry, moved, planned));
        }
    }
    if (aftermath->changes_rows) {
        return query_rows_sync(call, &aftermath->dirty);
    }
    return STATUS_OK;
}

/* Without a transaction, even a statement that failed may have changed some documents, so the work
 * is done after a failure too. That failure, `log_status`, is returned ahead of any other. */
static status_t finish_write(call_t *call, aftermath_t *aftermath, status_t log_status)
{
    if (log_status && call_in_transaction(call)) {
        return log_status;
    }
    if (status_is(log_status, FAILURE_UNREACHABLE)) {
        backlog_add(call, &aftermath->dirty);
        return log_status;
    }
    const status_t status = move_and_sync(call, aftermath);
    /* A refusal, or an error of a command outside the session, leaves the caller's transaction
     * open. The caller could then commit the log's change without the rest. */
    if (call->in_callers_transaction && (status_is_ours(status) || status_is_from_server(status))) {
        status_ignore(quirk_abort_on_server(call));
    }
    return log_status ? log_status : status;
}

/* ---- The bodies, which a transaction may run several times ---- */

typedef struct {
    const modification_t *modification;
    const char *collection;
    const docs_t *found;              /* The input of update_found(). */
    const bson_t *ids;                /* The input of update_ids(). */
    const destination_t *destination; /* These two are the input of update_none(). */
    const bson_value_t *id;

    size_t found_count;
    statement_result_t result;
} attempt_t;

static status_t update_documents(call_t *call, attempt_t *attempt, const docs_t *found)
{
    const modification_t *modification = attempt->modification;
    const statement_t statement = {
        .op = modification->op,
        .command_opts = modification->command_opts,
        .collection = attempt->collection,
        .filter = precondition_unchanged(call, modification->op, modification->hash, found),
        .by_id = true};
    const status_t status = statement_send(call, &statement, &attempt->result);
    if (!status && attempt->result.matched == 0) {
        return catalog_confirm(call);
    }
    aftermath_t aftermath = {.may_move = modification->may_move,
                             .changes_rows = modification->changes_rows};
    VEC_EACH (i, *found) {
        const dirty_doc_t dirty = {.id = doc_value(found->items[i], "_id"),
                                   .log_collection = attempt->collection,
                                   .before = found->items[i]};
        VEC_PUSH(&call->arena, aftermath.dirty, dirty);
    }
    return finish_write(call, &aftermath, status);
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
    TRY(collect_docs(call, &collections, guarded_update_find_options(call, attempt->modification),
                     REQUEST_PLAIN, &docs));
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

static status_t update_none(call_t *call, void *context)
{
    attempt_t *attempt = context;
    const operation_t *op = attempt->modification->op;
    const bool upserts = doc_flag(op->opts, "upsert");
    /* Between a switch's rename and its fence, an upsert would make the old collection again. The
     * expected UUID prevents that. findAndModify takes none, so the switch rescues its document. */
    const bool expects_uuid = upserts && op->kind == OP_UPDATE && catalog_is_resharding(call) &&
                              !call_in_transaction(call);
    const statement_t statement = {.op = op,
                                   .command_opts = attempt->modification->command_opts,
                                   .collection = attempt->collection,
                                   .filter = precondition_none(call, op, attempt->id),
                                   .upsert = upserts,
                                   .by_id = true,
                                   .expected = expects_uuid ? attempt->destination : NULL};
    attempt->result = (statement_result_t){0};
    const status_t status = statement_send(call, &statement, &attempt->result);
    if (upserts && status_has_code(status, SERVER_SHARD_KEY_NOT_FOUND)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "a cluster cannot route this upsert, as when its filter can never be "
                              "true; insert the document instead");
    }
    if (status || attempt->result.upserted_id.value_type == BSON_TYPE_EOD) {
        return status;
    }
    /* The prediction may have been wrong where the server made up a value, such as the id. */
    aftermath_t aftermath = {.may_move = table_is_split(catalog_log(call)), .changes_rows = true};
    const dirty_doc_t dirty = {.id = attempt->result.upserted_id,
                               .log_collection = attempt->collection};
    VEC_PUSH(&call->arena, aftermath.dirty, dirty);
    return finish_write(call, &aftermath, STATUS_OK);
}

static status_t run_attempt(call_t *call, transaction_body_t body, bool wants_transaction,
                            attempt_t *attempt, statement_result_t *result)
{
    status_t status;
    if (wants_transaction) {
        status = transaction_run(call, body, attempt);
    } else {
        status = body(call, attempt);
    }
    if (!status || !transaction_can_start(call)) {
        result->matched += attempt->result.matched;
        result->modified += attempt->result.modified;
        result->upserted_id = attempt->result.upserted_id;
        result->reply = attempt->result.reply;
    }
    result->is_incomplete = attempt->result.is_incomplete;
    return status;
}

status_t guarded_update_found(call_t *call, const modification_t *modification,
                              const char *collection, const docs_t *found,
                              statement_result_t *result)
{
    attempt_t attempt = {.modification = modification, .collection = collection, .found = found};
    const bool writes_twice = modification->may_move || modification->changes_rows;
    return run_attempt(call, update_found, writes_twice, &attempt, result);
}

status_t guarded_update_ids(call_t *call, const modification_t *modification,
                            const char *collection, const bson_t *ids, size_t *found,
                            statement_result_t *result)
{
    attempt_t attempt = {.modification = modification, .collection = collection, .ids = ids};
    /* During a reshard, a transaction also leaves the batch either done or not begun. */
    const bool wants_transaction = modification->may_move || modification->changes_rows ||
                                   operation_removes(modification->op) ||
                                   catalog_is_resharding(call);
    const status_t status = run_attempt(call, update_ids, wants_transaction, &attempt, result);
    *found = attempt.found_count;
    return status;
}

status_t guarded_update_none(call_t *call, const modification_t *modification,
                             const destination_t *destination, const bson_value_t *id,
                             statement_result_t *result)
{
    attempt_t attempt = {.modification = modification,
                         .collection = destination->name,
                         .destination = destination,
                         .id = id};
    const bool upserts = doc_flag(modification->op->opts, "upsert");
    return run_attempt(call, update_none, upserts, &attempt, result);
}
