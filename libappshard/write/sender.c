#include "write/sender.h"

#include "catalog/catalog.h"
#include "catalog/gate.h"
#include "server/driver_quirks.h"
#include "write/send_bulk_write.h"
#include "write/send_command.h"

/* ---- A command for each collection ---- */

typedef VEC(send_command_t) commands_t;

static void add_commands(arena_t *arena, send_t *send, const destination_t *destination,
                         commands_t *commands)
{
    send_command_t *command = NULL;
    size_t bytes = 0;
    VEC_EACH (i, destination->doc_indexes) {
        const uint32_t position = destination->doc_indexes.items[i];
        if (send->receipts[position].outcome != OUTCOME_UNSENT) {
            continue;
        }
        const size_t length = send->statements.items[position]->len;
        if (!command || bytes + length > MAX_COMMAND_BYTES ||
            command->positions.count == MAX_COMMAND_STATEMENTS) {
            const send_command_t empty = {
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
    return !send_stops_at_rejection(call, send) && deployment != DEPLOYMENT_CLUSTER &&
           (!send->is_callers || deployment == DEPLOYMENT_STANDALONE);
}

/* What the commands have applied may be lost unless the last one has waited, on the same primary.
 * The caller's own statements keep their receipts, because sending one again would be an error;
 * they skip the wait only on a standalone server, where the failure of the last command is the
 * call's own. */
static status_t check_last_has_waited(call_t *call, const commands_t *commands)
{
    const send_command_t *last = &commands->items[commands->count - 1];
    bool is_durable = last->has_answer;
    VEC_EACH (i, *commands) {
        const send_command_t *command = &commands->items[i];
        is_durable &= !command->has_answer || bson_oid_equal(&command->election, &last->election);
    }
    if (is_durable || last->send->is_callers) {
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
    const bool only_last_waits = commands.count > 1 && only_last_must_wait(call, send);
    status_t first_failure = STATUS_OK;
    VEC_EACH (i, commands) {
        send_command_t *command = &commands.items[i];
        if (only_last_waits && i + 1 < commands.count) {
            command->durability = DURABILITY_PRIMARY;
        }
        const status_t status = send_command_run(call, command);
        if (status && (send->is_callers || send->ordered || !send_may_go_on(call, status))) {
            first_failure = status;
            break;
        }
        if (!first_failure) {
            first_failure = status;
        }
        if (command->has_rejection && send_stops_at_rejection(call, send)) {
            break;
        }
    }
    if (!only_last_waits) {
        return first_failure;
    }
    const status_t waited = check_last_has_waited(call, &commands);
    return first_failure ? first_failure : waited;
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

static status_t send_in_fewest_commands(call_t *call, send_t *send)
{
    if (suits_bulk_write(call, send)) {
        bool has_stopped = false;
        TRY(send_by_bulk_write(call, send, &has_stopped));
        if (!has_stopped || call_in_transaction(call)) {
            return STATUS_OK;
        }
    }
    return send_by_collection(call, send);
}

status_t send_statements(call_t *call, send_t *send)
{
    send->receipts = arena_alloc(&call->arena, send->statements.count * sizeof(receipt_t));
    send->affected = 0;
    send->upserted = 0;
    send->modified = 0;
    if (send->destinations.count == 0) {
        return STATUS_OK;
    }
    /* A send that has collections of the log begins with them. */
    gate_pass_t pass;
    TRY(gate_enter(call, send->destinations.items[0].name, &pass));
    const status_t status = send_in_fewest_commands(call, send);
    return gate_leave(call, &pass, status);
}

/* ---- Making a send, and reading its receipts ---- */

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

send_t send_in_order(call_t *call, const send_t *grouped)
{
    arena_t *arena = &call->arena;
    send_t send = *grouped;
    const destination_t **destination_at =
        arena_alloc(arena, send.statements.count * sizeof(const destination_t *));
    VEC_EACH (d, send.destinations) {
        const destination_t *destination = &send.destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            destination_at[destination->doc_indexes.items[i]] = destination;
        }
    }
    destinations_t runs = {0};
    VEC_EACH (i, send.statements) {
        if (i == 0 || destination_at[i] != destination_at[i - 1]) {
            destination_t run = *destination_at[i];
            memset(&run.doc_indexes, 0, sizeof run.doc_indexes);
            VEC_PUSH(arena, runs, run);
        }
        VEC_PUSH(arena, runs.items[runs.count - 1].doc_indexes, (uint32_t)i);
    }
    send.destinations = runs;
    return send;
}

size_t send_first_rejected(const send_t *send)
{
    size_t position = send->receipts ? 0 : send->statements.count;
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
    const bson_t *by_id = doc_only(arena, doc, NAMES("_id"));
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
