#include "write/sender.h"

#include "base/invariant.h"
#include "catalog/catalog.h"

/* These are half of the server's limits on one command. */
enum { MAX_COMMAND_BYTES = 8 << 20, MAX_COMMAND_STATEMENTS = 50000 };

static const struct {
    const char *command;
    const char *statements;
} FIELD_NAMES[] = {[SEND_INSERTS] = {"insert", "documents"},
                   [SEND_UPDATES] = {"update", "updates"},
                   [SEND_DELETES] = {"delete", "deletes"}};

sender_t sender_new(call_t *call, const destination_t *destination, sender_kind_t kind)
{
    return (sender_t){.call = call,
                      .destination = destination,
                      .kind = kind,
                      .statements = list_new(&call->arena)};
}

static bool is_full(const list_t *statements, const bson_t *next)
{
    return statements->count > 0 && (statements->doc->len + next->len > MAX_COMMAND_BYTES ||
                                     statements->count == MAX_COMMAND_STATEMENTS);
}

static status_t rejection(call_t *call, const bson_t *write_error, bool is_callers)
{
    const status_t status = status_from_write_error(call, write_error, NULL);
    return is_callers ? status_as_write_error(call, status) : status;
}

static status_t take_reply(sender_t *sender, const bson_t *reply)
{
    arena_t *arena = &sender->call->arena;
    const bson_value_t election = doc_value(reply, "electionId");
    if (election.value_type == BSON_TYPE_OID) {
        sender->election = election.value.v_oid;
    }
    sender->affected += doc_int(reply, "n");
    const bson_t *upserted = doc_child(arena, reply, "upserted");
    if (upserted) {
        sender->upserted += bson_count_keys(upserted);
    }
    DOC_EACH (element, doc_child(arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(arena, &element);
        if (!sender->skips_duplicates || doc_int(error, "code") != SERVER_DUPLICATE_KEY) {
            return rejection(sender->call, error, sender->is_callers);
        }
        sender->skipped++;
    }
    return STATUS_OK;
}

status_t sender_flush(sender_t *sender)
{
    call_t *call = sender->call;
    if (sender->statements.count == 0) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    bson_t *command = arena_doc(&call->arena);
    BSON_APPEND_UTF8(command, FIELD_NAMES[sender->kind].command, sender->destination->name);
    BSON_APPEND_BOOL(command, "ordered", false);
    destination_expect_uuid(sender->destination, command);
    doc_append_all(command, sender->command_opts);
    BSON_APPEND_ARRAY(command, FIELD_NAMES[sender->kind].statements, sender->statements.doc);
    list_clear(&sender->statements);
    const bson_t *reply;
    TRY(run_write_command_with(call, call->target.database, sender->durability, command, &reply));
    TRY(take_reply(sender, reply));
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t sender_add(sender_t *sender, const bson_t *statement)
{
    if (is_full(&sender->statements, statement)) {
        TRY(sender_flush(sender));
    }
    list_add(&sender->statements, statement);
    return STATUS_OK;
}

status_t sender_add_replacement(sender_t *sender, const bson_t *doc)
{
    INVARIANT(sender->kind == SEND_UPDATES);
    arena_t *arena = &sender->call->arena;
    const arena_t mark = *arena;
    const bson_t *by_id = doc_only(arena, doc, NAMES("_id"));
    const status_t status = sender_add(sender, DOC(arena, "q", BCON_DOCUMENT(by_id), "u",
                                                   BCON_DOCUMENT(doc), "upsert", BCON_BOOL(true)));
    arena_rewind(arena, &mark);
    return status;
}

status_t sender_add_delete_many(sender_t *sender, const bson_t *filter)
{
    INVARIANT(sender->kind == SEND_DELETES);
    return sender_add(
        sender, DOC(&sender->call->arena, "q", BCON_DOCUMENT(filter), "limit", BCON_INT32(0)));
}

/* A replica set rolls its oplog back from the end, so under one primary a write cannot survive
 * without those before it. Only the last command therefore waits for the caller's write concern,
 * and the election ids prove that the primary was the same throughout. */
static status_t insert_by_collection(call_t *call, const multi_insert_t *insert)
{
    const bool has_one_oplog = catalog_deployment(call) != DEPLOYMENT_CLUSTER;
    sender_t sender = sender_new(call, NULL, SEND_INSERTS);
    sender.command_opts = insert->command_opts;
    sender.is_callers = insert->is_callers;
    for (size_t d = 0; d < insert->destination_count; d++) {
        const destination_t *destination = &insert->destinations[d];
        const bson_oid_t last_election = sender.election;
        const bool is_last = d + 1 == insert->destination_count;
        sender.destination = destination;
        sender.durability = has_one_oplog && !is_last ? DURABILITY_PRIMARY : DURABILITY_CALLERS;
        VEC_EACH (i, destination->doc_indexes) {
            TRY(sender_add(&sender, insert->docs[destination->doc_indexes.items[i]]));
        }
        TRY(sender_flush(&sender));
        if (d > 0 && !bson_oid_equal(&last_election, &sender.election)) {
            return status_refusal(call, APPSHARD_ERROR_BEHIND,
                                  "the primary changed during the write");
        }
    }
    return STATUS_OK;
}

/* One bulkWrite command of MongoDB 8.0, which takes statements for many collections. */
typedef struct {
    const multi_insert_t *insert;
    list_t namespaces;
    list_t ops;
} bulk_write_t;

static status_t flush_bulk_write(call_t *call, bulk_write_t *bulk)
{
    const arena_t mark = call->arena;
    bson_t *command =
        DOC(&call->arena, "bulkWrite", BCON_INT32(1), "errorsOnly", BCON_BOOL(true), "nsInfo",
            BCON_ARRAY(bulk->namespaces.doc), "ops", BCON_ARRAY(bulk->ops.doc));
    doc_append_all(command, bulk->insert->command_opts);
    list_clear(&bulk->namespaces);
    list_clear(&bulk->ops);
    const bson_t *reply;
    TRY(run_write_command_with(call, "admin", DURABILITY_CALLERS, command, &reply));
    if (doc_int(reply, "nErrors") > 0) {
        return rejection(call, doc_child(&call->arena, reply, "cursor.firstBatch.0"),
                         bulk->insert->is_callers);
    }
    arena_rewind(&call->arena, &mark);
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
        const bson_t *doc = bulk->insert->docs[destination->doc_indexes.items[i]];
        if (is_full(&bulk->ops, doc)) {
            TRY(flush_bulk_write(call, bulk));
        }
        if (i == 0 || bulk->ops.count == 0) {
            add_namespace(call, destination, &bulk->namespaces);
        }
        bson_reinit(op);
        BSON_APPEND_INT32(op, "insert", (int32_t)bulk->namespaces.count - 1);
        BSON_APPEND_DOCUMENT(op, "document", doc);
        list_add(&bulk->ops, op);
    }
    return STATUS_OK;
}

static status_t insert_by_bulk_write(call_t *call, const multi_insert_t *insert)
{
    bulk_write_t bulk = {
        .insert = insert, .namespaces = list_new(&call->arena), .ops = list_new(&call->arena)};
    for (size_t d = 0; d < insert->destination_count; d++) {
        TRY(add_to_bulk_write(call, &bulk, &insert->destinations[d]));
    }
    return flush_bulk_write(call, &bulk);
}

status_t send_multi_insert(call_t *call, const multi_insert_t *insert)
{
    const arena_t mark = call->arena;
    status_t status;
    if (insert->destination_count > 1 && call->catalog->server.is_8_or_later) {
        status = insert_by_bulk_write(call, insert);
    } else {
        status = insert_by_collection(call, insert);
    }
    arena_rewind(&call->arena, &mark);
    return status;
}
