#include "write/statement.h"

#include "plan/update_effect.h"
#include "server/commands.h"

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
    const bool updates = op->kind == OP_UPDATE;
    bson_t *command;
    if (op->kind == OP_FIND_AND_MODIFY) {
        command = DOC(arena, "findAndModify", BCON_UTF8(statement->collection), "query",
                      BCON_DOCUMENT(statement->filter));
        update_append(command, "update", op->body);
        bson_concat(command, statement_options(call, statement));
    } else {
        bson_t *entry = DOC(arena, "q", BCON_DOCUMENT(statement->filter));
        update_append(entry, "u", op->body);
        bson_concat(entry, statement_options(call, statement));
        command = DOC(arena, updates ? "update" : "delete", BCON_UTF8(statement->collection),
                      updates ? "updates" : "deletes", "[", BCON_DOCUMENT(entry), "]");
    }
    doc_append_all(command, statement->command_opts);
    if (statement->pin) {
        destination_pin(statement->pin, command);
    }
    return command;
}

/* Only a failed command shows which error API the client uses. */
static bson_error_t sample_error(call_t *call)
{
    (void)run_internal_command(call, call->target.database,
                               DOC(&call->arena, "count", BCON_INT32(0)), NULL);
    const bson_error_t error = call->failure.error;
    call_clear_failure(call);
    return error;
}

static bool send_command(call_t *call, const statement_t *statement, statement_result_t *result)
{
    const bson_t *reply;
    if (!run_write_command(call, statement_command(call, statement), &reply)) {
        return false;
    }
    if (doc_has(reply, "writeErrors.0")) {
        const bson_error_t sample = statement->pin ? sample_error(call) : (bson_error_t){0};
        return wire_check_write_errors(call, reply, &sample);
    }
    const bool modifies = statement->op->kind == OP_FIND_AND_MODIFY;
    result->upserted_id =
        doc_value(reply, modifies ? "lastErrorObject.upserted" : "upserted.0._id");
    if (result->upserted_id.value_type == BSON_TYPE_EOD) {
        result->matched += doc_int(reply, modifies ? "lastErrorObject.n" : "n");
    }
    result->modified += doc_int(reply, "nModified");
    result->reply = modifies ? reply : NULL;
    return true;
}

static bool call_driver(call_t *call, const statement_t *statement, bson_t *reply,
                        bson_error_t *error)
{
    const operation_t *op = statement->op;
    const bool multi = operation_is_multi(op);
    mongoc_collection_t *collection = driver_collection(call, statement->collection);
    bson_t *opts = options_with_session(call, NULL);
    doc_append_except(opts, statement_options(call, statement), NAMES("multi", "limit"));
    doc_append_all(opts, statement->command_opts);
    if (op->kind == OP_DELETE) {
        return (multi ? mongoc_collection_delete_many : mongoc_collection_delete_one)(
            collection, statement->filter, opts, reply, error);
    }
    BSON_APPEND_BOOL(opts, "validate", false);
    return (multi ? mongoc_collection_update_many : mongoc_collection_update_one)(
        collection, statement->filter, op->body, opts, reply, error);
}

/* The driver's own calls are retried where that is safe, and show which error API is in use.
 * They have no place for the rarer fields of a raw update command. */
static bool fits_driver_call(call_t *call, const statement_t *statement)
{
    const operation_kind_t kind = statement->op->kind;
    return kind == OP_DELETE ||
           (kind == OP_UPDATE && !statement->pin &&
            bson_empty(doc_except(&call->arena, statement->command_opts,
                                  NAMES("let", "comment", "bypassDocumentValidation"))));
}

static bool send_by_driver(call_t *call, const statement_t *statement, statement_result_t *result)
{
    arena_t *arena = &call->arena;
    bson_t *reply = arena_doc(arena);
    bson_error_t error;
    const bool ok = call_driver(call, statement, reply, &error);
    call_note_concern_error(call, doc_child(arena, reply, "writeConcernErrors.0"), reply);
    if (!wire_check_write_errors(call, reply, &error)) {
        return false;
    }
    result->matched += doc_int(reply, "matchedCount") + doc_int(reply, "deletedCount");
    result->modified += doc_int(reply, "modifiedCount");
    result->upserted_id = doc_value(reply, "upsertedId");
    return ok || error.domain == MONGOC_ERROR_WRITE_CONCERN ||
           call_fail(call, &error, doc_only(arena, reply, NAMES("errorLabels")));
}

bool statement_send(call_t *call, const statement_t *statement, statement_result_t *result)
{
    const operation_t *op = statement->op;
    if ((fits_driver_call(call, statement) ? send_by_driver : send_command)(call, statement,
                                                                            result)) {
        return true;
    }
    result->in_doubt = operation_is_multi(op) && !operation_removes(op) &&
                       !call_in_transaction(call) && call_server_code(call) == SERVER_PLAN_KILLED;
    return false;
}
