#include "write/write.h"

#include "base/invariant.h"
#include "catalog/gate.h"
#include "catalog/record_update.h"
#include "catalog/restart.h"
#include "server/time_limit.h"
#include "write/batch.h"
#include "write/insert.h"
#include "write/modify.h"
#include "write/recovery.h"

status_t write_check_target(call_t *call)
{
    if (call->target.is_reserved) {
        return target_refuse_reserved(call, call->target.name);
    }
    if (call->target.table[0] != '\0') {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "%s is a query table, and read-only; write to %s", call->target.name,
                              call_logical(call));
    }
    return STATUS_OK;
}

bool write_can_place(const layout_t *layout, const bson_t *doc, bson_error_t *error)
{
    /* A document without an id is about to get one, so `_id` never counts as a missing key. */
    assignment_t id = {"_id", {.value_type = BSON_TYPE_OID}};
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        const bool needs_id =
            table->policy.missing_key == MISSING_KEY_REJECT && !doc_has(doc, "_id");
        const assignments_t assignments = {.items = &id, .count = needs_id ? 1 : 0};
        partition_t partition;
        if (!place_new(table, doc, &assignments, &partition, error)) {
            return false;
        }
    }
    return true;
}

/* A batch with a document that has no partition is refused whole, before any of it is written. */
static status_t check_inserts(call_t *call, const write_request_t *request)
{
    for (size_t i = 0; i < request->count; i++) {
        const operation_t *op = &request->ops[i];
        bson_error_t error;
        if (op->kind != OP_INSERT || write_can_place(catalog_layout(call), op->body, &error)) {
            continue;
        }
        if (request->count == 1) {
            return status_from_error(call, &error, NULL);
        }
        return status_refusal(call, APPSHARD_ERROR_KEY,
                              "nothing was stored, because of document %zu: %s", i,
                              error.message + strlen(ERROR_PREFIX));
    }
    return STATUS_OK;
}

/* A statement that has changed something cannot start again, or it would change that twice. The
 * exception is a delete of many, which no longer finds what it has deleted. */
static bool may_start_again(const operation_t *op, const statement_result_t *done)
{
    const bool has_begun = done->matched > 0 || done->is_incomplete;
    return !has_begun || (operation_removes(op) && operation_is_multi(op));
}

static status_t modify_across_switch(call_t *call, const operation_t *op,
                                     const bson_t *command_opts, statement_result_t *done)
{
    retry_t retry = {0};
    for (;;) {
        const catalog_t *planned = call->catalog;
        const status_t status = modify_run(call, op, command_opts, done);
        if (!status || done->is_rejected) {
            return status;
        }
        TRY(restart_after(call, &retry, status, planned));
        if (!may_start_again(op, done)) {
            return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                  "%s was resharded during a write, which may have changed only "
                                  "some of its documents",
                                  call_logical_namespace(call));
        }
    }
}

/* A refusal that concerns only one statement is reported as the server reports its own. */
static bool belongs_in_write_errors(const operation_t *op, status_t failure)
{
    if (op->kind == OP_FIND_AND_MODIFY) {
        return false;
    }
    const uint32_t code = failure->error.code;
    return failure->is_write_error || (status_is_ours(failure) && (code == APPSHARD_ERROR_KEY ||
                                                                   code == APPSHARD_ERROR_REFUSED));
}

static void add_to_result(call_t *call, const operation_t *op, size_t index,
                          const statement_result_t *done, write_result_t *result)
{
    if (op->kind == OP_DELETE) {
        result->removed += done->matched;
    } else {
        result->matched += done->matched;
    }
    result->modified += done->modified;
    result->reply = arena_copy(&call->call_arena, done->reply);
    write_result_add_upsert(call, result, index, &done->upserted_id);
}

static status_t run_modification(call_t *call, const write_request_t *request, size_t index,
                                 write_result_t *result)
{
    const operation_t *op = &request->ops[index];
    statement_result_t done = {0};
    const status_t status = modify_across_switch(call, op, request->opts, &done);
    if (status && belongs_in_write_errors(op, status)) {
        write_result_add_error(call, result, index, status);
        return STATUS_OK;
    }
    /* A statement that the server fails has no counts. But a failure of the library's own, such as
     * rows that are behind, may follow changes to the log, and the caller must learn of those. */
    if (!status || status_is_ours(status)) {
        add_to_result(call, op, index, &done, result);
    }
    return status;
}

/* Lets the call go on under the new layout if a switch made a step fail, and does not repeat the
 * step. In the caller's transaction the result is a failure that makes the caller run it again. */
static status_t restart_if_switched(call_t *call, status_t status)
{
    if (!status) {
        return STATUS_OK;
    }
    retry_t retry = {0};
    return restart_after(call, &retry, status, NULL);
}

/* Runs the statement at `next`, or all of the inserts that start there, and advances `next`. */
static status_t run_next(call_t *call, const write_request_t *request, size_t *next,
                         batching_t *batching, write_result_t *result)
{
    const size_t first = *next;
    if (request->ops[first].kind != OP_INSERT) {
        *next = first + 1;
        /* After a switch, the statements that the batch has not finished go on one by one. */
        const status_t batched = batch_try(call, request, first, batching, result);
        TRY(restart_if_switched(call, batched));
        if (batch_has_done(batching, first)) {
            return STATUS_OK;
        }
        return run_modification(call, request, first, result);
    }
    while (*next < request->count && request->ops[*next].kind == OP_INSERT) {
        ++*next;
    }
    return insert_run(call, request, first, *next, result);
}

/* A writer of a plain collection stores a record that says so. Otherwise a process that found the
 * collection empty would give it the configured layout, and the two would write to different
 * collections. */
static status_t open_for_write(call_t *call)
{
    TRY(catalog_open(call));
    if (catalog_is_plain(call) && !record_exists(catalog_record(call))) {
        return catalog_register(call);
    }
    return STATUS_OK;
}

status_t write_run(call_t *call, const write_request_t *request, write_result_t *result)
{
    INVARIANT(call->kind == CALL_WRITE);
    *result = write_result_new(call);
    TRY(write_check_target(call));
    const status_t opened = open_for_write(call);
    TRY(restart_if_switched(call, opened));
    TRY(recovery_run_if_due(call));
    TRY(check_inserts(call, request));
    /* An error ends a transaction, whatever the order of the batch. */
    const bool stops_at_error = request->ordered || call->in_callers_transaction;
    batching_t batching = {0};
    for (size_t next = 0; next < request->count;) {
        if (batch_has_done(&batching, next)) {
            next++;
            continue;
        }
        const arena_t mark = call->arena;
        TRY(time_limit_check(call));
        retry_note_progress(call);
        TRY(run_next(call, request, &next, &batching, result));
        arena_rewind(&call->arena, &mark);
        if (stops_at_error && result->write_errors.count > 0) {
            return STATUS_OK;
        }
    }
    /* From here on the transaction's locks hold a switch up. But a switch may have begun before, so
     * the layout is confirmed before the caller can commit. */
    if (call->in_callers_transaction) {
        const status_t confirmed = gate_confirm(call);
        return restart_if_switched(call, confirmed);
    }
    return STATUS_OK;
}
