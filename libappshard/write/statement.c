#include "write/statement.h"

#include "plan/update_effect.h"
#include "server/driver_quirks.h"
#include "server/time_limit.h"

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
    if (statement->upsert) {
        BSON_APPEND_BOOL(opts, "upsert", true);
    }
    return opts;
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
        bson_t *entry = DOC(arena, "q", BCON_DOCUMENT(statement->filter));
        update_append(entry, "u", op->body);
        bson_concat(entry, statement_options(call, statement));
        command = DOC(arena, updates ? "update" : "delete", BCON_UTF8(statement->collection),
                      updates ? "updates" : "deletes", "[", BCON_DOCUMENT(entry), "]");
    }
    doc_append_all(command, statement->command_opts);
    if (statement->expected) {
        destination_expect_uuid(statement->expected, command);
    }
    return command;
}

static status_t send_as_command(call_t *call, const statement_t *statement,
                                statement_result_t *result)
{
    const bson_t *reply;
    TRY(run_write_command(call, statement_command(call, statement), &reply));
    if (doc_has(reply, "writeErrors.0")) {
        /* A statement with an expected UUID may stand for one of the driver's own calls, whose
         * error must be in the domain of the client's error API. */
        bson_error_t sample = {0};
        if (statement->expected) {
            sample = quirk_sample_server_error(call);
        }
        return status_as_write_error(call, status_from_write_reply(call, reply, &sample));
    }
    const bool is_find_and_modify = statement->op->kind == OP_FIND_AND_MODIFY;
    result->upserted_id =
        doc_value(reply, is_find_and_modify ? "lastErrorObject.upserted" : "upserted.0._id");
    if (result->upserted_id.value_type == BSON_TYPE_EOD) {
        result->matched += doc_int(reply, is_find_and_modify ? "lastErrorObject.n" : "n");
    }
    result->modified += doc_int(reply, "nModified");
    result->reply = is_find_and_modify ? reply : NULL;
    return STATUS_OK;
}

static bool call_driver(call_t *call, const statement_t *statement, bson_t *reply,
                        bson_error_t *error)
{
    const operation_t *op = statement->op;
    const bson_t *filter = statement->filter;
    mongoc_collection_t *collection = driver_collection(call, statement->collection);
    bson_t *opts = options_with_session(call, statement->command_opts);
    doc_append_except(opts, statement_options(call, statement), NAMES("multi", "limit"));
    if (op->kind == OP_DELETE && operation_is_multi(op)) {
        return mongoc_collection_delete_many(collection, filter, opts, reply, error);
    }
    if (op->kind == OP_DELETE) {
        return mongoc_collection_delete_one(collection, filter, opts, reply, error);
    }
    /* The statement was validated when it came in, and may be a replacement. */
    BSON_APPEND_BOOL(opts, "validate", false);
    if (operation_is_multi(op)) {
        return mongoc_collection_update_many(collection, filter, op->body, opts, reply, error);
    }
    return mongoc_collection_update_one(collection, filter, op->body, opts, reply, error);
}

static status_t send_by_driver(call_t *call, const statement_t *statement,
                               statement_result_t *result)
{
    TRY(time_limit_check(call));
    bson_t *reply = arena_doc(&call->arena);
    bson_error_t error;
    const bool ok = call_driver(call, statement, reply, &error);
    const status_t status = status_from_driver_write(call, ok, reply, &error);
    if (doc_has(reply, "writeErrors.0")) {
        return status_as_write_error(call, status);
    }
    result->matched += doc_int(reply, "matchedCount") + doc_int(reply, "deletedCount");
    result->modified += doc_int(reply, "modifiedCount");
    result->upserted_id = doc_value(reply, "upsertedId");
    return status;
}

/* The driver's own calls are preferred, because the driver retries them where that is safe. But its
 * update calls put an option that they do not know into the statement, and so cannot send the rarer
 * fields of the command. */
static bool fits_driver_call(call_t *call, const statement_t *statement)
{
    if (statement->op->kind != OP_UPDATE) {
        return statement->op->kind == OP_DELETE;
    }
    const bson_t *rare_fields = doc_except(&call->arena, statement->command_opts,
                                           NAMES("let", "comment", "bypassDocumentValidation"));
    return !statement->expected && bson_empty(rare_fields);
}

status_t statement_send(call_t *call, const statement_t *statement, statement_result_t *result)
{
    const operation_t *op = statement->op;
    status_t status;
    if (fits_driver_call(call, statement)) {
        status = send_by_driver(call, statement, result);
    } else {
        status = send_as_command(call, statement, result);
    }
    if (status) {
        result->is_incomplete = operation_is_multi(op) && !operation_removes(op) &&
                                !call_in_transaction(call) &&
                                status_has_code(status, SERVER_QUERY_PLAN_KILLED);
    }
    return status;
}
