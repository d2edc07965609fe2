#include "write/statement.h"

#include "catalog/gate.h"
#include "catalog/late_write.h"
#include "plan/update_effect.h"
#include "write/sender.h"

void statement_result_add(statement_result_t *total, const statement_result_t *part)
{
    total->matched += part->matched;
    total->modified += part->modified;
    total->upserted_id = part->upserted_id;
    total->reply = part->reply;
    total->is_incomplete = part->is_incomplete;
}

static bson_t *statement_options(call_t *call, const statement_t *statement)
{
    bson_t *opts = doc_except(&call->arena, statement->op->opts,
                              statement->by_id ? NAMES("upsert", "hint", "sort") : NAMES("upsert"));
    if (statement->as_many) {
        opts = doc_except(&call->arena, opts, NAMES("multi", "limit"));
        if (statement->op->kind == OP_UPDATE) {
            BSON_APPEND_BOOL(opts, "multi", true);
        } else {
            BSON_APPEND_INT32(opts, "limit", 0);
        }
    }
    if (statement->upsert) {
        BSON_APPEND_BOOL(opts, "upsert", true);
    }
    return opts;
}

send_kind_t statement_kind(const operation_t *op)
{
    return op->kind == OP_UPDATE ? SEND_UPDATES : SEND_DELETES;
}

const bson_t *statement_entry(call_t *call, const statement_t *statement)
{
    bson_t *entry = DOC(&call->arena, "q", BCON_DOCUMENT(statement->filter));
    update_append(entry, "u", statement->op->body);
    bson_concat(entry, statement_options(call, statement));
    return entry;
}

bson_t *statement_command(call_t *call, const statement_t *statement)
{
    arena_t *arena = &call->arena;
    const operation_t *op = statement->op;
    bson_t *command;
    if (op->kind == OP_FIND_AND_MODIFY) {
        command = DOC(arena, "findAndModify", BCON_UTF8(statement->collection), "query",
                      BCON_DOCUMENT(statement->filter));
        update_append(command, "update", op->body);
        bson_concat(command, statement_options(call, statement));
    } else {
        const bool updates = op->kind == OP_UPDATE;
        const bson_t *entry = statement_entry(call, statement);
        command = DOC(arena, updates ? "update" : "delete", BCON_UTF8(statement->collection),
                      updates ? "updates" : "deletes", "[", BCON_DOCUMENT(entry), "]");
    }
    doc_append_all(command, statement->command_opts);
    return command;
}

/* A find-and-modify does not use the sender, since it has no batch form and the caller needs its
 * whole reply. */
static status_t send_find_and_modify(call_t *call, const statement_t *statement,
                                     statement_result_t *result)
{
    const bson_t *reply;
    gate_pass_t pass;
    TRY(gate_enter(call, statement->collection, &pass));
    const status_t written = run_write_command(call, statement_command(call, statement), &reply);
    TRY(gate_leave(call, &pass, written));
    result->upserted_id = doc_value(reply, "lastErrorObject.upserted");
    if (result->upserted_id.value_type == BSON_TYPE_EOD) {
        result->matched += doc_int(reply, "lastErrorObject.n");
    }
    result->reply = reply;
    return STATUS_OK;
}

static status_t send_update_or_delete(call_t *call, const statement_t *statement,
                                      statement_result_t *result)
{
    const destination_t named = {.name = statement->collection};
    const bson_t *entry = statement_entry(call, statement);
    send_t send =
        send_to_one(call, statement_kind(statement->op),
                    statement->expected ? statement->expected : &named, (docs_t){&entry, 1, 1});
    send.command_opts = statement->command_opts;
    send.ordered = true;
    send.is_callers = true;
    const status_t status = send_statements(call, &send);
    if (status) {
        return send.receipts[0].write_error ? status_as_write_error(call, status) : status;
    }
    TRY(send_rejection_for_caller(call, &send));
    result->matched += send.affected - send.upserted;
    result->modified += send.modified;
    result->upserted_id = send.receipts[0].upserted_id;
    return STATUS_OK;
}

static status_t send_by_kind(call_t *call, const statement_t *statement, statement_result_t *result)
{
    const operation_t *op = statement->op;
    if (op->kind == OP_FIND_AND_MODIFY) {
        return send_find_and_modify(call, statement, result);
    }
    const status_t status = send_update_or_delete(call, statement, result);
    if (status) {
        result->is_incomplete = operation_is_multi(op) && !operation_removes(op) &&
                                !call_in_transaction(call) &&
                                status_has_code(status, SERVER_QUERY_PLAN_KILLED);
    }
    return status;
}

status_t statement_send(call_t *call, const statement_t *statement, statement_result_t *result)
{
    TRY(send_by_kind(call, statement, result));
    /* A transaction confirms the layout before it commits. */
    if (result->upserted_id.value_type != BSON_TYPE_EOD && !call_in_transaction(call)) {
        return late_write_confirm(call, &result->upserted_id);
    }
    return STATUS_OK;
}
