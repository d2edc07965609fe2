#include "write/send.h"

#include "catalog/access.h"
#include "catalog/catalog.h"
#include "server/driver_quirks.h"
#include "server/write_command.h"

enum {
    /* These two are half of the server's limits on one command. */
    MAX_COMMAND_BYTES = 8 << 20,
    MAX_COMMAND_STATEMENTS = 50000,
    MAX_DOCUMENT_BYTES = 16 << 20,
    /* The driver sends a document that is this much too large, for the server to reject. */
    DRIVERS_ALLOWANCE_BYTES = 16 << 10
};

static const struct {
    const char *command;
    const char *statements;
} FIELD_NAMES[] = {[SEND_INSERTS] = {"insert", "documents"},
                   [SEND_UPDATES] = {"update", "updates"},
                   [SEND_DELETES] = {"delete", "deletes"}};

/* ---- Making a send ---- */

void send_add(call_t *call, send_t *send, const destination_t *destination, const bson_t *statement,
              bool keeps_order)
{
    destinations_t *all = &send->destinations;
    destination_t *same = NULL;
    for (size_t d = all->count; !same && d-- > 0 && (!keeps_order || d + 1 == all->count);) {
        same = strcmp(all->items[d].name, destination->name) == 0 ? &all->items[d] : NULL;
    }
    if (!same) {
        VEC_PUSH(&call->arena, *all, *destination);
        same = &all->items[all->count - 1];
        memset(&same->doc_indexes, 0, sizeof same->doc_indexes);
    }
    VEC_PUSH(&call->arena, same->doc_indexes, (uint32_t)send->statements.count);
    VEC_PUSH(&call->arena, send->statements, statement);
}

send_t send_to_one(call_t *call, send_kind_t kind, const destination_t *destination,
                   docs_t statements)
{
    send_t send = {.kind = kind};
    VEC_EACH (i, statements) {
        send_add(call, &send, destination, statements.items[i], true);
    }
    return send;
}

const bson_t *send_bypass_options(call_t *call)
{
    if (!doc_has(catalog_record(call)->schema.options, "validator")) {
        return NULL;
    }
    return DOC(&call->arena, "bypassDocumentValidation", BCON_BOOL(true));
}

bool has_empty_timestamp(const bson_t *doc)
{
    DOC_EACH (field, doc) {
        const bson_value_t value =
            BSON_ITER_HOLDS_TIMESTAMP(&field) ? iter_value(&field) : (bson_value_t){0};
        if (value.value_type == BSON_TYPE_TIMESTAMP && value.value.v_timestamp.timestamp == 0 &&
            value.value.v_timestamp.increment == 0) {
            return true;
        }
    }
    return false;
}

/* ---- One command ---- */

/* A statement of a command, by its position in the send. */
typedef struct {
    const destination_t *destination;
    uint32_t position;
} slot_t;

typedef struct {
    VEC(slot_t) slots;
    bool is_bulk_write; /* It is MongoDB 8.0's command for many collections. */
    durability_t durability;
    bool has_answer;
    bson_oid_t election; /* The election id of the primary that answered. */
    bool has_rejection;
} command_t;

typedef VEC(command_t) commands_t;

static bool stops_at_rejection(const call_t *call, const send_t *send)
{
    return send->ordered || call_in_transaction(call);
}

static void append_slot(bson_t *array, size_t index, const bson_t *doc)
{
    char buffer[16];
    const char *key;
    const size_t length = bson_uint32_to_string((uint32_t)index, &key, buffer, sizeof buffer);
    bson_append_document(array, key, (int)length, doc);
}

/* Early patch releases of the server reject `bypassEmptyTsReplacement`, so it is sent only where it
 * matters. */
static void append_options(call_t *call, const send_t *send, const command_t *command, bson_t *body)
{
    doc_append_all(body, send->command_opts);
    for (size_t i = 0; send->is_of_stored && i < command->slots.count; i++) {
        const bson_t *statement = send->statements.items[command->slots.items[i].position];
        if (has_empty_timestamp(send->kind == SEND_UPDATES ? doc_child(&call->arena, statement, "u")
                                                           : statement)) {
            BSON_APPEND_BOOL(body, "bypassEmptyTsReplacement", true);
            return;
        }
    }
}

static const bson_t *collection_body(call_t *call, const send_t *send, const command_t *command)
{
    const destination_t *destination = command->slots.items[0].destination;
    bson_t *body = arena_doc(&call->arena);
    BSON_APPEND_UTF8(body, FIELD_NAMES[send->kind].command, destination->name);
    BSON_APPEND_BOOL(body, "ordered", send->ordered);
    destination_expect_uuid(destination, body);
    append_options(call, send, command, body);
    bson_t statements;
    doc_begin_array(body, FIELD_NAMES[send->kind].statements, &statements);
    VEC_EACH (i, command->slots) {
        append_slot(&statements, i, send->statements.items[command->slots.items[i].position]);
    }
    bson_append_array_end(body, &statements);
    return body;
}

static const bson_t *bulk_write_body(call_t *call, const send_t *send, const command_t *command)
{
    arena_t *arena = &call->arena;
    list_t namespaces = list_new(arena);
    list_t ops = list_new(arena);
    bson_t *op = arena_doc(arena);
    VEC_EACH (i, command->slots) {
        const slot_t *slot = &command->slots.items[i];
        if (i == 0 || slot->destination != slot[-1].destination) {
            bson_t *entry =
                DOC(arena, "ns", BCON_UTF8(call_namespace(call, slot->destination->name)));
            destination_expect_uuid(slot->destination, entry);
            list_add(&namespaces, entry);
        }
        bson_reinit(op);
        BSON_APPEND_INT32(op, "insert", (int32_t)namespaces.count - 1);
        BSON_APPEND_DOCUMENT(op, "document", send->statements.items[slot->position]);
        list_add(&ops, op);
    }
    bson_t *body = DOC(arena, "bulkWrite", BCON_INT32(1), "errorsOnly", BCON_BOOL(true), "nsInfo",
                       BCON_ARRAY(namespaces.doc), "ops", BCON_ARRAY(ops.doc));
    append_options(call, send, command, body);
    return body;
}

/* The server cannot tell a write of many that it has applied from one that it has not. A delete
 * that is merely slow would lose its count, and a migration's copies meet no other writer. */
static resend_t resend_of(const call_t *call, const send_t *send, const command_t *command)
{
    if (catalog_deployment(call) == DEPLOYMENT_STANDALONE || call_in_transaction(call)) {
        return RESEND_NEVER;
    }
    for (size_t i = 0; send->kind != SEND_INSERTS && i < command->slots.count; i++) {
        const bson_t *statement = send->statements.items[command->slots.items[i].position];
        if (send->kind == SEND_UPDATES ? doc_flag(statement, "multi")
                                       : doc_int(statement, "limit") == 0) {
            return RESEND_NEVER;
        }
    }
    if (send->is_idempotent) {
        return access_changes_layout(call->kind) ? RESEND_NEVER : RESEND_AS_IT_IS;
    }
    return RESEND_AS_RETRYABLE;
}

static receipt_t *receipt_at(const send_t *send, const command_t *command, int64_t index)
{
    const size_t slot = BSON_MIN((size_t)index, command->slots.count - 1);
    return &send->receipts[command->slots.items[slot].position];
}

static void set_outcomes(const send_t *send, const command_t *command, int64_t first,
                         outcome_t outcome)
{
    for (int64_t i = first; i < (int64_t)command->slots.count; i++) {
        receipt_at(send, command, i)->outcome = outcome;
    }
}

static status_t take_write_error(call_t *call, send_t *send, command_t *command, int64_t index,
                                 const bson_t *error)
{
    command->has_rejection = true;
    /* A lost collection is no fault of the statement, and fails all later ones too. */
    const bool is_lost = failure_kind_of_code(doc_int(error, "code")) == FAILURE_COLLECTION_LOST;
    if (is_lost || command->is_bulk_write || stops_at_rejection(call, send)) {
        set_outcomes(send, command, index, OUTCOME_UNSENT);
    }
    /* A bulkWrite is always ordered. Outside a transaction its statement stays unsent, and meets
     * the error again in its collection's own command. */
    if (command->is_bulk_write && !call_in_transaction(call)) {
        return STATUS_OK;
    }
    *receipt_at(send, command, index) =
        (receipt_t){.outcome = is_lost ? OUTCOME_UNSENT : OUTCOME_REJECTED, .write_error = error};
    return is_lost ? status_from_write_error(call, error, NULL) : STATUS_OK;
}

static status_t take_reply(call_t *call, send_t *send, command_t *command, const bson_t *reply)
{
    arena_t *arena = &call->arena;
    command->has_answer = true;
    const bson_value_t election = doc_value(reply, "electionId");
    if (election.value_type == BSON_TYPE_OID) {
        command->election = election.value.v_oid;
    }
    set_outcomes(send, command, 0, OUTCOME_APPLIED);
    if (command->is_bulk_write) {
        send->affected += doc_int(reply, "nInserted");
        const bson_t *error = doc_child(arena, reply, "cursor.firstBatch.0");
        return error ? take_write_error(call, send, command, doc_int(error, "idx"),
                                        doc_except(arena, error, NAMES("ok", "idx", "n")))
                     : STATUS_OK;
    }
    send->affected += doc_int(reply, "n");
    send->modified += doc_int(reply, "nModified");
    DOC_EACH (element, doc_child(arena, reply, "upserted")) {
        const bson_t *upsert = iter_doc(arena, &element);
        receipt_at(send, command, doc_int(upsert, "index"))->upserted_id = doc_value(upsert, "_id");
        send->upserted++;
    }
    DOC_EACH (element, doc_child(arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(arena, &element);
        TRY(take_write_error(call, send, command, doc_int(error, "index"), error));
    }
    return STATUS_OK;
}

static status_t run_command(call_t *call, send_t *send, command_t *command)
{
    /* A statement that large has a command to itself. */
    const uint32_t length = send->statements.items[command->slots.items[0].position]->len;
    if (length > MAX_DOCUMENT_BYTES + DRIVERS_ALLOWANCE_BYTES) {
        return status_as_driver(call, MONGOC_ERROR_BSON, MONGOC_ERROR_BSON_INVALID,
                                arena_printf(&call->arena,
                                             "Document 0 is too large for the cluster. Document is "
                                             "%" PRIu32 " bytes, max is %d.",
                                             length, MAX_DOCUMENT_BYTES));
    }
    TRY(send->check.run ? send->check.run(send->check.context) : STATUS_OK);
    const arena_t mark = call->arena;
    const write_command_t write = {
        .database = command->is_bulk_write ? "admin" : call->target.database,
        .command =
            (command->is_bulk_write ? bulk_write_body : collection_body)(call, send, command),
        .durability = command->durability,
        .resend = resend_of(call, send, command),
        .may_meet_transaction = catalog_uses_transactions(call)};
    const bson_t *reply;
    const status_t status = write_command_run(call, &write, &reply);
    /* The receipts point into the reply, so it alone outlasts the command. */
    bson_t *kept = status ? NULL : bson_copy(reply);
    arena_rewind(&call->arena, &mark);
    if (kept) {
        return take_reply(call, send, command, arena_adopt(&call->arena, kept));
    }
    /* A command that finds its collection lost has written nothing. */
    if (!status_is(status, FAILURE_COLLECTION_LOST)) {
        set_outcomes(send, command, 0, OUTCOME_UNKNOWN);
    }
    return status;
}

/* ---- All commands ---- */

static commands_t cut_into_commands(arena_t *arena, const send_t *send, bool as_bulk_write)
{
    commands_t commands = {0};
    size_t bytes = 0;
    VEC_EACH (d, send->destinations) {
        const destination_t *destination = &send->destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            const slot_t slot = {destination, destination->doc_indexes.items[i]};
            if (send->receipts[slot.position].outcome != OUTCOME_UNSENT) {
                continue;
            }
            const size_t length = send->statements.items[slot.position]->len;
            const command_t *last = commands.count > 0 ? &commands.items[commands.count - 1] : NULL;
            if (!last || bytes + length > MAX_COMMAND_BYTES ||
                last->slots.count == MAX_COMMAND_STATEMENTS ||
                (!as_bulk_write && last->slots.items[0].destination != destination)) {
                const command_t empty = {.is_bulk_write = as_bulk_write,
                                         .durability = send->durability};
                VEC_PUSH(arena, commands, empty);
                bytes = 0;
            }
            VEC_PUSH(arena, commands.items[commands.count - 1].slots, slot);
            bytes += length;
        }
    }
    return commands;
}

/* One server's journal and oplog lose writes only from the end, so under one primary a write cannot
 * survive without those before it. Only the last command then needs to wait for the write concern.
 * An ordered send may never reach that one, and only copies can be written again after a failover.
 */
static bool only_last_must_wait(const call_t *call, const send_t *send)
{
    const deployment_t deployment = catalog_deployment(call);
    return !stops_at_rejection(call, send) && deployment != DEPLOYMENT_CLUSTER &&
           (send->is_idempotent || deployment == DEPLOYMENT_STANDALONE);
}

/* What the commands have applied may be lost unless the last one has waited, on the same primary.
 */
static status_t check_last_has_waited(call_t *call, const send_t *send, const commands_t *commands)
{
    const command_t *last = &commands->items[commands->count - 1];
    bool is_durable = last->has_answer;
    VEC_EACH (i, *commands) {
        const command_t *command = &commands->items[i];
        is_durable &= !command->has_answer || bson_oid_equal(&command->election, &last->election);
    }
    if (is_durable) {
        return STATUS_OK;
    }
    VEC_EACH (i, send->statements) {
        if (send->receipts[i].outcome == OUTCOME_APPLIED) {
            send->receipts[i].outcome = OUTCOME_UNKNOWN;
        }
    }
    return status_refusal(call, APPSHARD_ERROR_BEHIND, "the primary changed during the write");
}

bool send_may_go_on(const call_t *call, status_t failure)
{
    return !call_in_transaction(call) && status_is(failure, FAILURE_STATEMENT);
}

/* Sends the statements that are still unsent. */
static status_t run_commands(call_t *call, send_t *send, bool as_bulk_write)
{
    const commands_t commands = cut_into_commands(&call->arena, send, as_bulk_write);
    const bool only_last_waits =
        !as_bulk_write && commands.count > 1 && only_last_must_wait(call, send);
    status_t first_failure = STATUS_OK;
    VEC_EACH (i, commands) {
        command_t *command = &commands.items[i];
        if (only_last_waits && i + 1 < commands.count) {
            command->durability = DURABILITY_PRIMARY;
        }
        const status_t status = run_command(call, send, command);
        const bool must_stop = status && !(send->is_idempotent && send_may_go_on(call, status));
        if (must_stop || !first_failure) {
            first_failure = status;
        }
        if (must_stop ||
            (command->has_rejection && (as_bulk_write || stops_at_rejection(call, send)))) {
            break;
        }
    }
    if (!only_last_waits || !send->is_idempotent) {
        return first_failure;
    }
    const status_t waited = check_last_has_waited(call, send, &commands);
    return first_failure ? first_failure : waited;
}

/* A bulkWrite cannot go on behind an error, so it is not used for retryable writes. */
static bool suits_bulk_write(const call_t *call, const send_t *send)
{
    return call->catalog->server.is_8_or_later && send->kind == SEND_INSERTS &&
           send->destinations.count > 1 && !access_changes_layout(call->kind) &&
           (send->is_idempotent || call_in_transaction(call) ||
            catalog_deployment(call) == DEPLOYMENT_STANDALONE);
}

status_t send_statements(call_t *call, send_t *send)
{
    send->receipts = arena_alloc(&call->arena, send->statements.count * sizeof(receipt_t));
    if (suits_bulk_write(call, send)) {
        const status_t status = run_commands(call, send, true);
        if (status || call_in_transaction(call)) {
            return status;
        }
    }
    return run_commands(call, send, false);
}

/* ---- Short forms, and what the receipts say ---- */

size_t send_first_rejected(const send_t *send)
{
    size_t position = send->receipts ? 0 : send->statements.count;
    while (position < send->statements.count &&
           send->receipts[position].outcome != OUTCOME_REJECTED) {
        position++;
    }
    return position;
}

status_t send_rejection(call_t *call, const bson_t *write_error)
{
    const bson_error_t sample = quirk_sample_server_error(call);
    return status_as_write_error(call, status_from_write_error(call, write_error, &sample));
}

status_t send_all(call_t *call, send_t *send)
{
    TRY(send_statements(call, send));
    const size_t rejected = send_first_rejected(send);
    if (rejected == send->statements.count) {
        return STATUS_OK;
    }
    return send_rejection(call, send->receipts[rejected].write_error);
}

status_t send_delete_many(call_t *call, const destination_t *destination, const bson_t *filter,
                          int64_t *deleted)
{
    const bson_t *statement = DOC(&call->arena, "q", BCON_DOCUMENT(filter), "limit", BCON_INT32(0));
    send_t send = send_to_one(call, SEND_DELETES, destination, (docs_t){&statement, 1, 1});
    TRY(send_all(call, &send));
    if (deleted) {
        *deleted = send.affected;
    }
    return STATUS_OK;
}

status_t send_find_and_modify(call_t *call, const bson_t *command, const bson_t **reply)
{
    const bool is_standalone = catalog_deployment(call) == DEPLOYMENT_STANDALONE;
    const write_command_t write = {.database = call->target.database,
                                   .command = command,
                                   .resend = is_standalone ? RESEND_NEVER : RESEND_AS_RETRYABLE,
                                   .may_meet_transaction = catalog_uses_transactions(call)};
    return write_command_run(call, &write, reply);
}
