#include "read/find.h"

#include "server/commands.h"

static const bson_t *with_source_field(arena_t *arena, const bson_t *opts, const char *name)
{
    bson_t *projection =
        doc_except(arena, doc_child(arena, opts, "projection"), NAMES(SOURCE_FIELD));
    BCON_APPEND(projection, SOURCE_FIELD, "{", "$literal", BCON_UTF8(name), "}");
    bson_t *tagged = doc_except(arena, opts, NAMES("projection"));
    BSON_APPEND_DOCUMENT(tagged, "projection", projection);
    return tagged;
}

static const bson_t *with_limit(arena_t *arena, const bson_t *opts, int64_t limit)
{
    bson_t *limited = doc_except(arena, opts, NAMES("limit"));
    BSON_APPEND_INT64(limited, "limit", limit);
    return limited;
}

server_cursor_t *find_open(call_t *call, const read_request_t *request, const char *name,
                           int64_t limit)
{
    const arena_t mark = call->arena;
    const bson_t *opts = request->find_opts;
    if (request->tagged) {
        opts = with_source_field(&call->arena, opts, name);
    }
    if (limit > 0) {
        opts = with_limit(&call->arena, opts, limit);
    }
    server_cursor_t *cursor = server_find(call, name, request->collections.filter, opts);
    arena_rewind(&call->arena, &mark);
    return cursor;
}

status_t find_validate(call_t *call, const read_request_t *request)
{
    const operation_t *op = request->op;
    if (op->kind != OP_FIND) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    bson_t *command = DOC(&call->arena, "find", BCON_UTF8(request->collections.names.items[0]),
                          "filter", BCON_DOCUMENT(op->filter));
    doc_append_except(command, op->opts,
                      NAMES("batchSize", "singleBatch", "exhaust", "maxAwaitTimeMS"));
    /* A single batch of size 0 reads nothing. A negative size stays, for the server to reject. */
    const int64_t batch_size = BSON_MIN(doc_int(op->opts, "batchSize"), 0);
    BCON_APPEND(command, "singleBatch", BCON_BOOL(true), "batchSize", BCON_INT64(batch_size));
    const status_t status = run_read_command(call, command, NULL);
    arena_rewind(&call->arena, &mark);
    return status;
}
