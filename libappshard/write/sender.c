#include "write/sender.h"

#include "base/invariant.h"
#include "catalog/catalog.h"
#include "server/driver_quirks.h"
#include "server/time_limit.h"

/* These are half of the server's limits on one command. */
enum { MAX_COMMAND_BYTES = 8 << 20, MAX_COMMAND_STATEMENTS = 50000 };

static const struct {
    const char *command;
    const char *statements;
} FIELD_NAMES[] = {[SEND_INSERTS] = {"insert", "documents"},
                   [SEND_UPDATES] = {"update", "updates"},
                   [SEND_DELETES] = {"delete", "deletes"}};

/* The statements of one command, as their positions in the send. */
typedef VEC(uint32_t) positions_t;

static bool stops_at_rejection(const call_t *call, const send_t *send)
{
    return send->ordered || call_in_transaction(call);
}

static void set_outcomes(send_t *send, const positions_t *positions, size_t first,
                         outcome_t outcome)
{
    for (size_t i = first; i < positions->count; i++) {
        send->receipts[positions->items[i]].outcome = outcome;
    }
}

/* A command that finds its collection lost has written nothing. */
static status_t fail_command(send_t *send, const positions_t *positions, status_t failure)
{
    if (!status_is(failure, FAILURE_COLLECTION_LOST)) {
        set_outcomes(send, positions, 0, OUTCOME_UNKNOWN);
    }
    return failure;
}

/* ---- One command for one collection ---- */

typedef struct {
    send_t *send;
    const destination_t *destination;
    positions_t positions;
    durability_t durability;
    bson_oid_t election; /* The election id of the primary that answered. */
    bool has_answer;
    bool has_rejection;
} command_t;

static status_t insert_by_driver(call_t *call, command_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    send_t *send = command->send;
    const bson_t **docs = arena_alloc(arena, command->positions.count * sizeof(const bson_t *));
    VEC_EACH (i, command->positions) {
        docs[i] = send->statements.items[command->positions.items[i]];
    }
    bson_t *opts = options_with_session(call, send->command_opts);
    BCON_APPEND(opts, "ordered", BCON_BOOL(send->ordered), "validate", BCON_BOOL(false));
    destination_expect_uuid(command->destination, opts);
    mongoc_collection_t *collection = driver_collection_with(
        call, call->target.database, command->destination->name, command->durability);
    bson_t *summary = arena_doc(arena);
    bson_error_t error;
    const bool ok = mongoc_collection_insert_many(collection, docs, command->positions.count, opts,
                                                  summary, &error);
    *reply = summary;
    send->affected += doc_int(summary, "insertedCount");
    if (!doc_has(summary, "writeErrors.0")) {
        return status_from_driver_write(call, ok, summary, &error);
    }
    call_note_concern_error(call, doc_child(arena, summary, "writeConcernErrors.0"), summary);
    send->driver_error = error;
    return STATUS_OK;
}

static status_t run_raw_command(call_t *call, command_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    send_t *send = command->send;
    list_t statements = list_new(arena);
    VEC_EACH (i, command->positions) {
        list_add(&statements, send->statements.items[command->positions.items[i]]);
    }
    bson_t *body = arena_doc(arena);
    BSON_APPEND_UTF8(body, FIELD_NAMES[send->kind].command, command->destination->name);
    BSON_APPEND_BOOL(body, "ordered", send->ordered);
    destination_expect_uuid(command->destination, body);
    doc_append_all(body, send->command_opts);
    BSON_APPEND_ARRAY(body, FIELD_NAMES[send->kind].statements, statements.doc);
    TRY(run_write_command_with(call, call->target.database, command->durability, body, reply));
    send->affected += doc_int(*reply, "n");
    const bson_t *upserted = doc_child(arena, *reply, "upserted");
    if (upserted) {
        send->upserted += bson_count_keys(upserted);
    }
    const bson_value_t election = doc_value(*reply, "electionId");
    if (election.value_type == BSON_TYPE_OID) {
        command->election = election.value.v_oid;
    }
    return STATUS_OK;
}

/* The receipts point into the reply. */
static status_t take_receipts(call_t *call, command_t *command, const bson_t *reply)
{
    send_t *send = command->send;
    const positions_t *positions = &command->positions;
    set_outcomes(send, positions, 0, OUTCOME_APPLIED);
    DOC_EACH (element, doc_child(&call->arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(&call->arena, &element);
        const size_t index = BSON_MIN((size_t)doc_int(error, "index"), positions->count - 1);
        /* A lost collection is no fault of the statement, and fails all later ones too. */
        if (failure_kind_of_code(doc_int(error, "code")) == FAILURE_COLLECTION_LOST) {
            set_outcomes(send, positions, index, OUTCOME_UNSENT);
            return status_from_write_error(call, error, &send->driver_error);
        }
        send->receipts[positions->items[index]] = (receipt_t){OUTCOME_REJECTED, error};
        command->has_rejection = true;
        if (stops_at_rejection(call, send)) {
            set_outcomes(send, positions, index + 1, OUTCOME_UNSENT);
            break;
        }
    }
    return STATUS_OK;
}

static status_t run_command(call_t *call, command_t *command)
{
    TRY(time_limit_check(call));
    const arena_t mark = call->arena;
    const bson_t *reply;
    status_t status;
    if (command->send->is_callers) {
        status = insert_by_driver(call, command, &reply);
    } else {
        status = run_raw_command(call, command, &reply);
    }
    if (status) {
        status = fail_command(command->send, &command->positions, status);
    } else {
        command->has_answer = true;
        status = take_receipts(call, command, reply);
    }
    if (!command->has_rejection) {
        arena_rewind(&call->arena, &mark);
    }
    return status;
}

/* ---- A command for each collection ---- */

typedef VEC(command_t) commands_t;

static void add_commands(arena_t *arena, send_t *send, const destination_t *destination,
                         commands_t *commands)
{
    command_t *command = NULL;
    size_t bytes = 0;
    VEC_EACH (i, destination->doc_indexes) {
        const uint32_t position = destination->doc_indexes.items[i];
        if (send->receipts[position].outcome != OUTCOME_UNSENT) {
            continue;
        }
        const size_t length = send->statements.items[position]->len;
        if (!command || bytes + length > MAX_COMMAND_BYTES ||
            command->positions.count == MAX_COMMAND_STATEMENTS) {
            const command_t empty = {
                .send = send, .destination = destination, .durability = send->durability};
            VEC_PUSH(arena, *commands, empty);
            command = &commands->items[commands->count - 1];
            bytes = 0;
        }
        VEC_PUSH(arena, command->positions, position);
        bytes += length;
    }
}

/* One server's journal and oplog lose writes only from the end, so under one primary a write cannot
 * survive without those before it. Only the last command then needs to wait for the write concern.
 * An ordered send may never reach its last command, and the driver's reply hides the election id.
 */
static bool only_last_must_wait(const call_t *call, const send_t *send)
{
    const deployment_t deployment = catalog_deployment(call);
    return !stops_at_rejection(call, send) && deployment != DEPLOYMENT_CLUSTER &&
           (!send->is_callers || deployment == DEPLOYMENT_STANDALONE);
}

/* What the commands have applied may be lost unless the last one has waited, on the same primary.
 * The caller's own documents keep their receipts, because sending one again would be an error; they
 * hurry only on a standalone, where the failure of the last command is the call's own. */
static status_t check_last_has_waited(call_t *call, const commands_t *commands)
{
    const command_t *last = &commands->items[commands->count - 1];
    bool is_covered = last->has_answer;
    VEC_EACH (i, *commands) {
        const command_t *command = &commands->items[i];
        is_covered &= !command->has_answer || bson_oid_equal(&command->election, &last->election);
    }
    if (is_covered || last->send->is_callers) {
        return STATUS_OK;
    }
    VEC_EACH (i, last->send->statements) {
        receipt_t *receipt = &last->send->receipts[i];
        if (receipt->outcome == OUTCOME_APPLIED) {
            receipt->outcome = OUTCOME_UNKNOWN;
        }
    }
    return status_refusal(call, APPSHARD_ERROR_BEHIND, "the primary changed during the write");
}

bool send_may_go_on(const call_t *call, status_t failure)
{
    return !call_in_transaction(call) && status_is(failure, FAILURE_STATEMENT);
}

static status_t send_by_collection(call_t *call, send_t *send)
{
    commands_t commands = {0};
    VEC_EACH (d, send->destinations) {
        add_commands(&call->arena, send, &send->destinations.items[d], &commands);
    }
    const bool hurries = commands.count > 1 && only_last_must_wait(call, send);
    status_t first_failure = STATUS_OK;
    VEC_EACH (i, commands) {
        command_t *command = &commands.items[i];
        if (hurries && i + 1 < commands.count) {
            command->durability = DURABILITY_PRIMARY;
        }
        const status_t status = run_command(call, command);
        if (status && (send->is_callers || send->ordered || !send_may_go_on(call, status))) {
            first_failure = status;
            break;
        }
        if (!first_failure) {
            first_failure = status;
        }
        if (command->has_rejection && stops_at_rejection(call, send)) {
            break;
        }
    }
    const status_t waited = hurries ? check_last_has_waited(call, &commands) : STATUS_OK;
    return first_failure ? first_failure : waited;
}

/* ---- MongoDB 8.0's bulkWrite, which inserts into many collections at once ---- */

typedef struct {
    send_t *send;
    list_t namespaces;
    list_t ops;
    positions_t positions;
    bool has_stopped; /* The command is ordered, so a write error has ended it. */
} bulk_write_t;

/* Outside a transaction the statement stays unsent, and its collection's own command then meets the
 * error again. In a transaction the error is final. */
static status_t take_bulk_error(call_t *call, bulk_write_t *bulk, const bson_t *error)
{
    const size_t index = BSON_MIN((size_t)doc_int(error, "idx"), bulk->positions.count - 1);
    set_outcomes(bulk->send, &bulk->positions, index, OUTCOME_UNSENT);
    bulk->has_stopped = true;
    if (!call_in_transaction(call)) {
        return STATUS_OK;
    }
    const bson_t *write_error = doc_except(&call->arena, error, NAMES("ok", "idx", "n"));
    if (failure_kind_of_code(doc_int(error, "code")) == FAILURE_COLLECTION_LOST) {
        return status_from_write_error(call, write_error, NULL);
    }
    bulk->send->receipts[bulk->positions.items[index]] = (receipt_t){OUTCOME_REJECTED, write_error};
    return STATUS_OK;
}

static status_t flush_bulk_write(call_t *call, bulk_write_t *bulk)
{
    const arena_t mark = call->arena;
    bson_t *command =
        DOC(&call->arena, "bulkWrite", BCON_INT32(1), "errorsOnly", BCON_BOOL(true), "nsInfo",
            BCON_ARRAY(bulk->namespaces.doc), "ops", BCON_ARRAY(bulk->ops.doc));
    doc_append_all(command, bulk->send->command_opts);
    const bson_t *reply;
    const status_t status =
        run_write_command_with(call, "admin", bulk->send->durability, command, &reply);
    if (status) {
        return fail_command(bulk->send, &bulk->positions, status);
    }
    bulk->send->affected += doc_int(reply, "nInserted");
    set_outcomes(bulk->send, &bulk->positions, 0, OUTCOME_APPLIED);
    if (doc_int(reply, "nErrors") > 0) {
        return take_bulk_error(call, bulk, doc_child(&call->arena, reply, "cursor.firstBatch.0"));
    }
    arena_rewind(&call->arena, &mark);
    list_clear(&bulk->namespaces);
    list_clear(&bulk->ops);
    bulk->positions.count = 0;
    return STATUS_OK;
}

static void add_namespace(call_t *call, const destination_t *destination, list_t *namespaces)
{
    const arena_t mark = call->arena;
    bson_t *entry = DOC(&call->arena, "ns", BCON_UTF8(call_namespace(call, destination->name)));
    destination_expect_uuid(destination, entry);
    list_add(namespaces, entry);
    arena_rewind(&call->arena, &mark);
}

static status_t add_to_bulk_write(call_t *call, bulk_write_t *bulk,
                                  const destination_t *destination)
{
    bson_t *op = arena_doc(&call->arena);
    VEC_EACH (i, destination->doc_indexes) {
        const uint32_t position = destination->doc_indexes.items[i];
        const bson_t *doc = bulk->send->statements.items[position];
        if (bulk->ops.count > 0 && (bulk->ops.doc->len + doc->len > MAX_COMMAND_BYTES ||
                                    bulk->ops.count == MAX_COMMAND_STATEMENTS)) {
            TRY(flush_bulk_write(call, bulk));
        }
        if (bulk->has_stopped) {
            break;
        }
        if (i == 0 || bulk->ops.count == 0) {
            add_namespace(call, destination, &bulk->namespaces);
        }
        bson_reinit(op);
        BSON_APPEND_INT32(op, "insert", (int32_t)bulk->namespaces.count - 1);
        BSON_APPEND_DOCUMENT(op, "document", doc);
        list_add(&bulk->ops, op);
        VEC_PUSH(&call->arena, bulk->positions, position);
    }
    return STATUS_OK;
}

static status_t send_by_bulk_write(call_t *call, send_t *send)
{
    bulk_write_t bulk = {
        .send = send, .namespaces = list_new(&call->arena), .ops = list_new(&call->arena)};
    for (size_t d = 0; d < send->destinations.count && !bulk.has_stopped; d++) {
        TRY(add_to_bulk_write(call, &bulk, &send->destinations.items[d]));
    }
    if (!bulk.has_stopped) {
        TRY(flush_bulk_write(call, &bulk));
    }
    if (bulk.has_stopped && !call_in_transaction(call)) {
        return send_by_collection(call, send);
    }
    return STATUS_OK;
}

/* The driver does not retry a raw command, so the caller's documents use bulkWrite only where it
 * would not retry its own insert either. */
static bool suits_bulk_write(const call_t *call, const send_t *send)
{
    const bool driver_would_retry = send->is_callers && !call_in_transaction(call) &&
                                    catalog_deployment(call) != DEPLOYMENT_STANDALONE;
    return call->catalog->server.is_8_or_later && send->kind == SEND_INSERTS &&
           send->destinations.count > 1 && !driver_would_retry;
}

status_t send_statements(call_t *call, send_t *send)
{
    INVARIANT(!send->is_callers || send->kind == SEND_INSERTS);
    send->receipts = arena_alloc(&call->arena, send->statements.count * sizeof(receipt_t));
    send->affected = 0;
    send->upserted = 0;
    if (suits_bulk_write(call, send)) {
        return send_by_bulk_write(call, send);
    }
    return send_by_collection(call, send);
}

/* ---- For the sender's users ---- */

send_t send_to_one(call_t *call, send_kind_t kind, const destination_t *destination,
                   docs_t statements)
{
    destination_t all = *destination;
    memset(&all.doc_indexes, 0, sizeof all.doc_indexes);
    VEC_EACH (i, statements) {
        VEC_PUSH(&call->arena, all.doc_indexes, (uint32_t)i);
    }
    send_t send = {.kind = kind, .statements = statements};
    VEC_PUSH(&call->arena, send.destinations, all);
    return send;
}

size_t send_first_rejected(const send_t *send)
{
    size_t position = 0;
    while (position < send->statements.count &&
           send->receipts[position].outcome != OUTCOME_REJECTED) {
        position++;
    }
    return position;
}

status_t send_all(call_t *call, send_t *send)
{
    TRY(send_statements(call, send));
    const size_t rejected = send_first_rejected(send);
    if (rejected == send->statements.count) {
        return STATUS_OK;
    }
    return status_from_write_error(call, send->receipts[rejected].write_error, &send->driver_error);
}

uint32_t send_error_domain(call_t *call, send_t *send)
{
    if (send->driver_error.domain == 0) {
        send->driver_error = quirk_sample_server_error(call);
    }
    return write_error_domain(&send->driver_error);
}

status_t send_rejection_for_caller(call_t *call, send_t *send)
{
    const size_t rejected = send_first_rejected(send);
    if (rejected == send->statements.count) {
        return STATUS_OK;
    }
    const bson_error_t sample = {.domain = send_error_domain(call, send)};
    return status_as_write_error(
        call, status_from_write_error(call, send->receipts[rejected].write_error, &sample));
}

status_t send_count_duplicates(call_t *call, const send_t *send, int64_t *duplicates)
{
    *duplicates = 0;
    VEC_EACH (i, send->statements) {
        const bson_t *error = send->receipts[i].write_error;
        if (error && doc_int(error, "code") != SERVER_DUPLICATE_KEY) {
            return status_from_write_error(call, error, NULL);
        }
        *duplicates += error ? 1 : 0;
    }
    return STATUS_OK;
}

const bson_t *replacement_statement(arena_t *arena, const bson_t *doc)
{
    bson_t *by_id = arena_doc(arena);
    doc_append_only(by_id, doc, NAMES("_id"));
    return DOC(arena, "q", BCON_DOCUMENT(by_id), "u", BCON_DOCUMENT(doc), "upsert",
               BCON_BOOL(true));
}

status_t send_delete_many(call_t *call, const destination_t *destination, const bson_t *filter,
                          durability_t durability, int64_t *deleted)
{
    const bson_t *statement = DOC(&call->arena, "q", BCON_DOCUMENT(filter), "limit", BCON_INT32(0));
    send_t send = send_to_one(call, SEND_DELETES, destination, (docs_t){&statement, 1, 1});
    send.durability = durability;
    TRY(send_all(call, &send));
    if (deleted) {
        *deleted = send.affected;
    }
    return STATUS_OK;
}
