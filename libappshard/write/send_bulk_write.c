#include "write/send_bulk_write.h"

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
    send_set_outcomes(bulk->send, &bulk->positions, index, OUTCOME_UNSENT);
    bulk->has_stopped = true;
    if (!call_in_transaction(call)) {
        return STATUS_OK;
    }
    const bson_t *write_error = doc_except(&call->arena, error, NAMES("ok", "idx", "n"));
    if (failure_kind_of_code(doc_int(error, "code")) == FAILURE_COLLECTION_LOST) {
        return status_from_write_error(call, write_error, NULL);
    }
    bulk->send->receipts[bulk->positions.items[index]] =
        (receipt_t){.outcome = OUTCOME_REJECTED, .write_error = write_error};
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
        return send_fail_command(bulk->send, &bulk->positions, status);
    }
    bulk->send->affected += doc_int(reply, "nInserted");
    send_set_outcomes(bulk->send, &bulk->positions, 0, OUTCOME_APPLIED);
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
        if (bulk->positions.count > 0 && (bulk->ops.doc->len + doc->len > MAX_COMMAND_BYTES ||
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

status_t send_by_bulk_write(call_t *call, send_t *send, bool *has_stopped)
{
    bulk_write_t bulk = {
        .send = send, .namespaces = list_new(&call->arena), .ops = list_new(&call->arena)};
    for (size_t d = 0; d < send->destinations.count && !bulk.has_stopped; d++) {
        TRY(add_to_bulk_write(call, &bulk, &send->destinations.items[d]));
    }
    if (!bulk.has_stopped && bulk.positions.count > 0) {
        TRY(flush_bulk_write(call, &bulk));
    }
    *has_stopped = bulk.has_stopped;
    return STATUS_OK;
}
