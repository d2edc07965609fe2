#include "write/sender.h"

#include "catalog/catalog.h"
#include "server/commands.h"

enum { COMMAND_BYTES = 8 << 20, COMMAND_STATEMENTS = 50000 };

sender_t sender_new(call_t *call, const destination_t *destination, const char *verb,
                    const char *field)
{
    return (sender_t){.call = call,
                      .destination = destination,
                      .verb = verb,
                      .field = field,
                      .statements = list_new(&call->arena)};
}

static bool is_full(const list_t *statements, const bson_t *next)
{
    return statements->count > 0 && (statements->doc->len + next->len > COMMAND_BYTES ||
                                     statements->count == COMMAND_STATEMENTS);
}

static void clear(list_t *list)
{
    bson_reinit(list->doc);
    list->count = 0;
}

static bool check_write_errors(sender_t *sender, const bson_t *reply)
{
    DOC_EACH (element, doc_child(&sender->call->arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(&sender->call->arena, &element);
        if (!sender->skips_duplicates || doc_int(error, "code") != SERVER_DUPLICATE_KEY) {
            return wire_fail_statement(sender->call, error, NULL);
        }
        sender->skipped++;
    }
    return true;
}

bool sender_flush(sender_t *sender)
{
    call_t *call = sender->call;
    if (sender->statements.count == 0) {
        return true;
    }
    const arena_t mark = call->arena;
    bson_t *command = arena_doc(&call->arena);
    BSON_APPEND_UTF8(command, sender->verb, sender->destination->name);
    BSON_APPEND_BOOL(command, "ordered", false);
    destination_pin(sender->destination, command);
    doc_append_all(command, sender->command_opts);
    BSON_APPEND_ARRAY(command, sender->field, sender->statements.doc);
    const bson_t *reply;
    const bool ok = run_write_command(call, command, &reply) && check_write_errors(sender, reply);
    const bson_value_t election = doc_value(reply, "electionId");
    if (election.value_type == BSON_TYPE_OID) {
        sender->election = election.value.v_oid;
    }
    sender->affected += doc_int(reply, "n");
    sender->upserted += doc_has(reply, "upserted")
                            ? bson_count_keys(doc_child(&call->arena, reply, "upserted"))
                            : 0;
    arena_rewind(&call->arena, &mark);
    clear(&sender->statements);
    return ok;
}

bool sender_add(sender_t *sender, const bson_t *statement)
{
    if (is_full(&sender->statements, statement) && !sender_flush(sender)) {
        return false;
    }
    list_add(&sender->statements, statement);
    return true;
}

/* On one primary, a write cannot outlive those before it. So only the last waits for the caller's
 * write concern, and the election ids prove that the primary was the same throughout. */
static bool send_one_by_one(call_t *call, const destination_t *destinations, size_t count,
                            const bson_t *const *docs, const bson_t *command_opts)
{
    const mongoc_write_concern_t *callers = call->concerns.write_concern;
    mongoc_write_concern_t *quick = mongoc_write_concern_new();
    mongoc_write_concern_set_w(quick, 1);
    sender_t sender = sender_new(call, NULL, "insert", "documents");
    sender.command_opts = command_opts;
    bool ok = true;
    for (size_t d = 0; ok && d < count; d++) {
        const bson_oid_t election = sender.election;
        const bool may_hurry = d + 1 < count && call->catalog->deployment != DEPLOYMENT_CLUSTER;
        call->concerns.write_concern = may_hurry ? quick : callers;
        sender.destination = &destinations[d];
        VEC_EACH (i, destinations[d].doc_indexes) {
            ok = ok && sender_add(&sender, docs[destinations[d].doc_indexes.items[i]]);
        }
        ok = ok && sender_flush(&sender) &&
             (d == 0 || bson_oid_equal(&election, &sender.election) ||
              CALL_FAIL(call, APPSHARD_ERROR_BEHIND, "the primary changed during the write"));
    }
    call->concerns.write_concern = callers;
    mongoc_write_concern_destroy(quick);
    return ok;
}

static bool flush_bulk(call_t *call, list_t *namespaces, list_t *ops, const bson_t *command_opts)
{
    const arena_t mark = call->arena;
    bson_t *command = DOC(&call->arena, "bulkWrite", BCON_INT32(1), "errorsOnly", BCON_BOOL(true),
                          "nsInfo", BCON_ARRAY(namespaces->doc), "ops", BCON_ARRAY(ops->doc));
    doc_append_all(command, command_opts);
    const bson_t *reply;
    bool ok = run_write_command_on(call, "admin", command, &reply);
    if (ok && doc_int(reply, "nErrors") > 0) {
        ok = wire_fail_statement(call, doc_child(&call->arena, reply, "cursor.firstBatch.0"), NULL);
    }
    arena_rewind(&call->arena, &mark);
    clear(namespaces);
    clear(ops);
    return ok;
}

static void add_namespace(call_t *call, const destination_t *destination, list_t *namespaces)
{
    const arena_t mark = call->arena;
    bson_t *entry = DOC(&call->arena, "ns", BCON_UTF8(call_namespace(call, destination->name)));
    destination_pin(destination, entry);
    list_add(namespaces, entry);
    arena_rewind(&call->arena, &mark);
}

static bool send_as_bulk(call_t *call, const destination_t *destinations, size_t count,
                         const bson_t *const *docs, const bson_t *command_opts)
{
    list_t namespaces = list_new(&call->arena);
    list_t ops = list_new(&call->arena);
    bson_t *op = arena_doc(&call->arena);
    for (size_t d = 0; d < count; d++) {
        VEC_EACH (i, destinations[d].doc_indexes) {
            const bson_t *doc = docs[destinations[d].doc_indexes.items[i]];
            if (is_full(&ops, doc) && !flush_bulk(call, &namespaces, &ops, command_opts)) {
                return false;
            }
            if (i == 0 || ops.count == 0) {
                add_namespace(call, &destinations[d], &namespaces);
            }
            bson_reinit(op);
            BSON_APPEND_INT32(op, "insert", (int32_t)namespaces.count - 1);
            BSON_APPEND_DOCUMENT(op, "document", doc);
            list_add(&ops, op);
        }
    }
    return flush_bulk(call, &namespaces, &ops, command_opts);
}

bool send_to_many(call_t *call, const destination_t *destinations, size_t count,
                  const bson_t *const *docs, const bson_t *command_opts)
{
    const arena_t mark = call->arena;
    const bool ok = (count > 1 && call->catalog->is_8_or_later ? send_as_bulk : send_one_by_one)(
        call, destinations, count, docs, command_opts);
    arena_rewind(&call->arena, &mark);
    return ok;
}
