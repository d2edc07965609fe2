#include "write/driver_write.h"

/* An entry of `updates` or `deletes`, as the arguments of the driver's calls. */
typedef struct {
    const bson_t *filter;
    const bson_t *update; /* NULL for a delete. */
    bson_t *opts;
    bool is_multi;
} arguments_t;

static arguments_t arguments_of(arena_t *arena, send_kind_t kind, const bson_t *statement)
{
    arguments_t arguments = {.filter = doc_child(arena, statement, "q"),
                             .opts =
                                 doc_except(arena, statement, NAMES("q", "u", "multi", "limit"))};
    if (kind == SEND_DELETES) {
        arguments.is_multi = doc_int(statement, "limit") == 0;
        return arguments;
    }
    arguments.update = doc_child(arena, statement, "u");
    arguments.is_multi = doc_flag(statement, "multi");
    /* The statement was validated when it came in, and may be a replacement. */
    BSON_APPEND_BOOL(arguments.opts, "validate", false);
    return arguments;
}

/* The driver's update calls put an option that they do not know into the statement, and its bulk
 * operation rejects one. So they cannot send the rarer fields of the command. */
bool driver_write_can_send(call_t *call, const driver_write_t *write)
{
    /* Their replies lack the server's times, which a raw command must give. */
    if (call_root(call)->times.fields) {
        return false;
    }
    if (write->kind == SEND_INSERTS ||
        (write->kind == SEND_DELETES && write->statements.count == 1)) {
        return true;
    }
    const bson_t *rare_fields = doc_except(&call->arena, write->command_opts,
                                           NAMES("let", "comment", "bypassDocumentValidation"));
    return !write->destination->has_uuid && bson_empty(rare_fields);
}

/* What one of the driver's calls works on, and gives back. */
typedef struct {
    mongoc_collection_t *collection;
    bson_t *opts;
    bson_t *summary;
    bson_error_t error;
} exchange_t;

static bool insert_documents(const driver_write_t *write, exchange_t *exchange)
{
    BCON_APPEND(exchange->opts, "ordered", BCON_BOOL(write->ordered), "validate", BCON_BOOL(false));
    destination_expect_uuid(write->destination, exchange->opts);
    return mongoc_collection_insert_many(exchange->collection, write->statements.items,
                                         write->statements.count, exchange->opts, exchange->summary,
                                         &exchange->error);
}

static bool modify_alone(arena_t *arena, const driver_write_t *write, exchange_t *exchange)
{
    const arguments_t one = arguments_of(arena, write->kind, write->statements.items[0]);
    mongoc_collection_t *collection = exchange->collection;
    bson_t *opts = exchange->opts;
    bson_error_t *error = &exchange->error;
    bson_concat(opts, one.opts);
    if (!one.update && one.is_multi) {
        return mongoc_collection_delete_many(collection, one.filter, opts, exchange->summary,
                                             error);
    }
    if (!one.update) {
        return mongoc_collection_delete_one(collection, one.filter, opts, exchange->summary, error);
    }
    if (one.is_multi) {
        return mongoc_collection_update_many(collection, one.filter, one.update, opts,
                                             exchange->summary, error);
    }
    return mongoc_collection_update_one(collection, one.filter, one.update, opts, exchange->summary,
                                        error);
}

static bool add_to_bulk(mongoc_bulk_operation_t *bulk, const arguments_t *one, bson_error_t *error)
{
    if (!one->update && one->is_multi) {
        return mongoc_bulk_operation_remove_many_with_opts(bulk, one->filter, one->opts, error);
    }
    if (!one->update) {
        return mongoc_bulk_operation_remove_one_with_opts(bulk, one->filter, one->opts, error);
    }
    if (one->is_multi) {
        return mongoc_bulk_operation_update_many_with_opts(bulk, one->filter, one->update,
                                                           one->opts, error);
    }
    return mongoc_bulk_operation_update_one_with_opts(bulk, one->filter, one->update, one->opts,
                                                      error);
}

static bool modify_in_bulk(arena_t *arena, const driver_write_t *write, exchange_t *exchange)
{
    bson_t *opts = doc_except(arena, exchange->opts, NAMES("bypassDocumentValidation"));
    BSON_APPEND_BOOL(opts, "ordered", write->ordered);
    mongoc_bulk_operation_t *bulk = driver_create_bulk(exchange->collection, opts);
    mongoc_bulk_operation_set_bypass_document_validation(
        bulk, doc_flag(exchange->opts, "bypassDocumentValidation"));
    bool ok = true;
    for (size_t i = 0; ok && i < write->statements.count; i++) {
        const arguments_t one = arguments_of(arena, write->kind, write->statements.items[i]);
        ok = add_to_bulk(bulk, &one, &exchange->error);
    }
    if (ok) {
        ok = mongoc_bulk_operation_execute(bulk, exchange->summary, &exchange->error) != 0;
    }
    mongoc_bulk_operation_destroy(bulk);
    return ok;
}

static int64_t sum_of(const bson_t *summary, const char *const *names)
{
    int64_t sum = 0;
    for (; *names; names++) {
        sum += doc_int(summary, *names);
    }
    return sum;
}

/* A bulk operation and the other calls have different names for the same counts. */
static const bson_t *as_server_reply(arena_t *arena, const bson_t *summary)
{
    bson_t *reply = doc_only(arena, summary, NAMES("upserted", "writeErrors"));
    BSON_APPEND_INT64(reply, "n",
                      sum_of(summary, NAMES("insertedCount", "matchedCount", "upsertedCount",
                                            "deletedCount", "nMatched", "nUpserted", "nRemoved")));
    BSON_APPEND_INT64(reply, "nModified", sum_of(summary, NAMES("modifiedCount", "nModified")));
    bson_iter_t id;
    if (doc_find(summary, "upsertedId", &id)) {
        BCON_APPEND(reply, "upserted", "[", "{", "index", BCON_INT32(0), "_id", BCON_ITER(&id), "}",
                    "]");
    }
    return reply;
}

status_t driver_write_run(call_t *call, const driver_write_t *write, const bson_t **reply,
                          bson_error_t *rejection)
{
    arena_t *arena = &call->arena;
    exchange_t exchange = {.collection =
                               driver_collection_with(call, call->target.database,
                                                      write->destination->name, write->durability),
                           .opts = options_with_session(call, write->command_opts),
                           .summary = arena_doc(arena)};
    bool ok;
    if (write->kind == SEND_INSERTS) {
        ok = insert_documents(write, &exchange);
    } else if (write->statements.count == 1) {
        ok = modify_alone(arena, write, &exchange);
    } else {
        ok = modify_in_bulk(arena, write, &exchange);
    }
    const bson_t *summary = exchange.summary;
    *reply = as_server_reply(arena, summary);
    if (!doc_has(summary, "writeErrors.0")) {
        return status_from_driver_write(call, ok, summary, &exchange.error);
    }
    call_note_concern_error(call, doc_child(arena, summary, "writeConcernErrors.0"), summary);
    *rejection = exchange.error;
    return STATUS_OK;
}
