#include "write/write.h"

#include "catalog/catalog.h"
#include "catalog/restart.h"
#include "write/insert.h"
#include "write/modify.h"
#include "write/query_rows.h"

write_result_t write_result_new(call_t *call)
{
    return (write_result_t){.upserted = list_new(&call->call_arena),
                            .write_errors = list_new(&call->call_arena)};
}

void write_result_add_error(call_t *call, write_result_t *outcome, size_t index)
{
    const failure_t *failure = &call->failure;
    bson_t *error = DOC(&call->arena, "index", BCON_INT32((int32_t)index));
    if (failure->reply) {
        doc_append_except(error, failure->reply,
                          NAMES("index", "ok", "codeName", "$clusterTime", "operationTime"));
    } else {
        BCON_APPEND(error, "code", BCON_INT32((int32_t)failure->error.code), "errmsg",
                    BCON_UTF8(failure->error.message));
    }
    if (outcome->write_errors.count == 0) {
        outcome->error_domain = failure->error.domain;
    }
    list_add(&outcome->write_errors, error);
    call_clear_failure(call);
}

bool write_check_target(call_t *call)
{
    return call->target.table[0] == '\0' ||
           CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "%s is a query table, and read-only; write to %s", call->target.name,
                     call_logical(call));
}

static bool is_refusal_of_statement(const failure_t *failure)
{
    return failure->error.domain == APPSHARD_ERROR_DOMAIN &&
           (failure->error.code == APPSHARD_ERROR_KEY ||
            failure->error.code == APPSHARD_ERROR_REFUSED);
}

/* Only a delete of many can start again once it has changed something. */
static bool change_across_switch(call_t *call, const operation_t *op, const bson_t *command_opts,
                                 statement_result_t *result)
{
    for (;;) {
        const catalog_t *planned = call->catalog;
        if (modify_run(call, op, command_opts, result)) {
            return true;
        }
        if (!switchover_retry(call, planned)) {
            return false;
        }
        if ((result->matched > 0 || result->in_doubt) &&
            !(operation_removes(op) && operation_is_multi(op))) {
            return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                             "%s was resharded during a write, which may have changed only some "
                             "of its documents",
                             call_namespace(call, call_logical(call)));
        }
    }
}

static bool run_change(call_t *call, const write_t *write, size_t index, write_result_t *outcome)
{
    const operation_t *op = &write->ops[index];
    statement_result_t result = {0};
    const bool done = change_across_switch(call, op, write->opts, &result);
    if (!done) {
        if (op->kind != OP_FIND_AND_MODIFY &&
            (call->failure.of_statement || is_refusal_of_statement(&call->failure))) {
            write_result_add_error(call, outcome, index);
            return true;
        }
        if (call->failure.error.domain != APPSHARD_ERROR_DOMAIN) {
            return false;
        }
    }
    *(op->kind == OP_DELETE ? &outcome->removed : &outcome->matched) += result.matched;
    outcome->modified += result.modified;
    outcome->reply = arena_copy(&call->call_arena, result.reply);
    if (result.upserted_id.value_type != BSON_TYPE_EOD) {
        bson_t *upserted = DOC(&call->arena, "index", BCON_INT32((int32_t)index));
        BSON_APPEND_VALUE(upserted, "_id", &result.upserted_id);
        list_add(&outcome->upserted, upserted);
    }
    return !call_failed(call);
}

bool write_check_document(const layout_t *layout, const bson_t *doc, bson_error_t *error)
{
    assignment_t id = {"_id", {.value_type = BSON_TYPE_OID}};
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        const bool needs_id =
            table->policy.missing_key == MISSING_KEY_REJECT && !doc_has(doc, "_id");
        partition_t partition;
        if (!place_new(table, doc, &(assignments_t){&id, needs_id ? 1 : 0, 0}, &partition, error)) {
            return false;
        }
    }
    return true;
}

/* A batch that has a document without a place is refused whole, before any of it is written. */
static bool check_inserts(call_t *call, const write_t *write)
{
    for (size_t i = 0; i < write->count; i++) {
        bson_error_t error;
        if (write->ops[i].kind == OP_INSERT &&
            !write_check_document(&call->catalog->layout, write->ops[i].body, &error)) {
            return write->count == 1 ? call_fail(call, &error, NULL)
                                     : CALL_FAIL(call, APPSHARD_ERROR_KEY,
                                                 "nothing was stored, because of document %zu: %s",
                                                 i, error.message + strlen(ERROR_PREFIX));
        }
    }
    return true;
}

bool write_run(call_t *call, const write_t *write, write_result_t *outcome)
{
    *outcome = write_result_new(call);
    call_read_for_writing(call);
    call->writes = true;
    if (!write_check_target(call) || !(catalog_open(call) || switchover_retry(call, NULL)) ||
        !check_inserts(call, write) || !backlog_drain(call)) {
        return false;
    }
    for (size_t first = 0, end = 0; first < write->count; first = end) {
        const arena_t mark = call->arena;
        while (end < write->count && write->ops[end].kind == OP_INSERT) {
            end++;
        }
        const bool ok = end > first ? insert_run(call, write, first, end, outcome)
                                    : run_change(call, write, end++, outcome);
        arena_rewind(&call->arena, &mark);
        /* An error ends a transaction, whatever the batch's order. */
        if (!ok ||
            (outcome->write_errors.count > 0 && (write->ordered || call->in_callers_transaction))) {
            return ok;
        }
    }
    /* The transaction's locks keep a switch off from here on, but one may have begun. */
    return !call->in_callers_transaction || !call->catalog->resharding || catalog_confirm(call) ||
           switchover_retry(call, NULL);
}
