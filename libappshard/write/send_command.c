#include "write/send_command.h"

#include "server/time_limit.h"
#include "write/driver_write.h"

static const struct {
    const char *command;
    const char *statements;
} FIELD_NAMES[] = {[SEND_INSERTS] = {"insert", "documents"},
                   [SEND_UPDATES] = {"update", "updates"},
                   [SEND_DELETES] = {"delete", "deletes"}};

static driver_write_t describe(call_t *call, const send_command_t *command)
{
    const send_t *send = command->send;
    driver_write_t write = {.kind = send->kind,
                            .destination = command->destination,
                            .command_opts = send->command_opts,
                            .durability = command->durability,
                            .ordered = send->ordered};
    VEC_EACH (i, command->positions) {
        VEC_PUSH(&call->arena, write.statements,
                 send->statements.items[command->positions.items[i]]);
    }
    return write;
}

static status_t run_raw_command(call_t *call, send_command_t *command, const driver_write_t *write,
                                const bson_t **reply)
{
    arena_t *arena = &call->arena;
    send_t *send = command->send;
    list_t statements = list_new(arena);
    VEC_EACH (i, write->statements) {
        list_add(&statements, write->statements.items[i]);
    }
    bson_t *body = arena_doc(arena);
    BSON_APPEND_UTF8(body, FIELD_NAMES[send->kind].command, command->destination->name);
    BSON_APPEND_BOOL(body, "ordered", send->ordered);
    destination_expect_uuid(command->destination, body);
    doc_append_all(body, send->command_opts);
    BSON_APPEND_ARRAY(body, FIELD_NAMES[send->kind].statements, statements.doc);
    TRY(run_write_command_with(call, call->target.database, command->durability, body, reply));
    const bson_value_t election = doc_value(*reply, "electionId");
    if (election.value_type == BSON_TYPE_OID) {
        command->election = election.value.v_oid;
    }
    return STATUS_OK;
}

static void take_upserts(call_t *call, send_command_t *command, const bson_t *reply)
{
    send_t *send = command->send;
    DOC_EACH (element, doc_child(&call->arena, reply, "upserted")) {
        send->upserted++;
        if (send->is_callers) {
            const bson_t *upsert = iter_doc(&call->arena, &element);
            const size_t index =
                BSON_MIN((size_t)doc_int(upsert, "index"), command->positions.count - 1);
            send->receipts[command->positions.items[index]].upserted_id = doc_value(upsert, "_id");
            command->reply_is_in_use = true;
        }
    }
}

static status_t take_receipts(call_t *call, send_command_t *command, const bson_t *reply)
{
    send_t *send = command->send;
    const positions_t *positions = &command->positions;
    send_set_outcomes(send, positions, 0, OUTCOME_APPLIED);
    send->affected += doc_int(reply, "n");
    send->modified += doc_int(reply, "nModified");
    take_upserts(call, command, reply);
    DOC_EACH (element, doc_child(&call->arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(&call->arena, &element);
        const size_t index = BSON_MIN((size_t)doc_int(error, "index"), positions->count - 1);
        /* A lost collection is no fault of the statement, and fails all later ones too. */
        if (failure_kind_of_code(doc_int(error, "code")) == FAILURE_COLLECTION_LOST) {
            send_set_outcomes(send, positions, index, OUTCOME_UNSENT);
            send->receipts[positions->items[index]].write_error = error;
            command->reply_is_in_use = true;
            return status_from_write_error(call, error, &send->driver_error);
        }
        send->receipts[positions->items[index]] =
            (receipt_t){.outcome = OUTCOME_REJECTED, .write_error = error};
        command->reply_is_in_use = true;
        command->has_rejection = true;
        if (send_stops_at_rejection(call, send)) {
            send_set_outcomes(send, positions, index + 1, OUTCOME_UNSENT);
            break;
        }
    }
    return STATUS_OK;
}

status_t send_command_run(call_t *call, send_command_t *command)
{
    TRY(time_limit_check(call));
    const arena_t mark = call->arena;
    const driver_write_t write = describe(call, command);
    const bson_t *reply;
    status_t status;
    if (command->send->is_callers && driver_write_can_send(call, &write)) {
        status = driver_write_run(call, &write, &reply, &command->send->driver_error);
    } else {
        status = run_raw_command(call, command, &write, &reply);
    }
    if (status) {
        status = send_fail_command(command->send, &command->positions, status);
    } else {
        command->has_answer = true;
        status = take_receipts(call, command, reply);
    }
    if (!command->reply_is_in_use) {
        arena_rewind(&call->arena, &mark);
    }
    return status;
}
