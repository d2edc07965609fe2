#include "read/stream.h"

#include "catalog/catalog.h"
#include "plan/cover.h"
#include "read/route.h"
#include "read/stream_find.h"
#include "server/commands.h"

struct stream {
    quick_t quick;
    call_t *call;
    read_request_t request;
    mongoc_cursor_t *cursor;
    mongoc_cursor_t *fetched; /* located: the find for the present document */
    size_t next_collection;   /* chain */
    int64_t seen;
    bool holds_answer;
    bool started;
    bool ended;
    bool outlived_first_batch;
};

void stream_close(stream_t *stream)
{
    mongoc_cursor_destroy(stream->fetched);
    mongoc_cursor_destroy(stream->cursor);
    stream->fetched = NULL;
    stream->cursor = NULL;
    stream->ended = true;
}

static void close_untyped(void *stream)
{
    stream_close(stream);
}

stream_t *stream_open(call_t *call, const read_request_t *request)
{
    stream_t *stream = arena_alloc(&call->arena, sizeof *stream);
    stream->call = call;
    stream->request = *request;
    return arena_own(&call->arena, stream, close_untyped);
}

mongoc_cursor_t *stream_cursor(const stream_t *stream)
{
    return stream->cursor;
}

bool stream_has_read_all(const stream_t *stream)
{
    const read_strategy_t shape = stream->request.strategy;
    return (shape == READ_FIND || shape == READ_PIPELINE) && !stream->outlived_first_batch;
}

static mongoc_cursor_t *open_find(const stream_t *stream, const char *name, int64_t limit)
{
    call_t *call = stream->call;
    const read_request_t *request = &stream->request;
    const arena_t mark = call->arena;
    const bson_t *opts = request->find_opts;
    if (request->tagged) {
        bson_t *projection = doc_except(&call->arena, doc_child(&call->arena, opts, "projection"),
                                        NAMES(SOURCE_FIELD));
        BCON_APPEND(projection, SOURCE_FIELD, "{", "$literal", BCON_UTF8(name), "}");
        bson_t *tagging = doc_except(&call->arena, opts, NAMES("projection"));
        BSON_APPEND_DOCUMENT(tagging, "projection", projection);
        opts = tagging;
    }
    if (limit > 0) {
        bson_t *limited = doc_except(&call->arena, opts, NAMES("limit"));
        BSON_APPEND_INT64(limited, "limit", limit);
        opts = limited;
    }
    mongoc_cursor_t *cursor = server_find(call, name, request->collections.filter, opts);
    arena_rewind(&call->arena, &mark);
    return cursor;
}

static bool next_in_chain(stream_t *stream, const bson_t **doc)
{
    const read_request_t *request = &stream->request;
    const bool limited = request->limit > 0 && request->limit < INT64_MAX - request->skip;
    while (!limited || stream->seen < request->skip + request->limit) {
        if (stream->cursor && server_cursor_next(stream->call, stream->cursor, doc)) {
            if (++stream->seen > request->skip) {
                return true;
            }
            continue;
        }
        if (call_failed(stream->call) ||
            stream->next_collection == request->collections.names.count) {
            break;
        }
        mongoc_cursor_destroy(stream->cursor);
        stream->cursor =
            open_find(stream, request->collections.names.items[stream->next_collection++],
                      limited ? request->skip + request->limit - stream->seen : 0);
    }
    return false;
}

/* The filter goes along, for a positional projection needs it. */
static void open_fetch(stream_t *stream, const bson_t *location)
{
    call_t *call = stream->call;
    const arena_t mark = call->arena;
    const bson_t *filter = stream->request.op->filter;
    bson_iter_t id;
    (void)doc_find(location, "_id", &id);
    bson_t *by_id = DOC(&call->arena, "_id", "{", "$eq", BCON_ITER(&id), "}");
    if (doc_has(stream->request.find_opts, "collation")) {
        BCON_APPEND(by_id, "$expr", "{", "$eq", "[", "{", "$toHashedIndexKey", "$_id", "}", "{",
                    "$toHashedIndexKey", "{", "$literal", BCON_ITER(&id), "}", "}", "]", "}");
    }
    mongoc_cursor_destroy(stream->fetched);
    stream->fetched =
        server_find(call, doc_string(location, SOURCE_FIELD),
                    filter_and(&call->arena, filter_is_random(filter) ? NULL : filter, by_id),
                    stream->request.find_opts);
    arena_rewind(&call->arena, &mark);
}

static bool next_located(stream_t *stream, const bson_t **doc)
{
    const bson_t *location;
    while (!call_failed(stream->call) &&
           server_cursor_next(stream->call, stream->cursor, &location)) {
        open_fetch(stream, location);
        if (server_cursor_next(stream->call, stream->fetched, doc)) {
            return true;
        }
    }
    return false;
}

bool request_parses(call_t *call, const read_request_t *request)
{
    const operation_t *op = request->op;
    if (op->kind != OP_FIND) {
        return true;
    }
    const arena_t mark = call->arena;
    bson_t *command = DOC(&call->arena, "find", BCON_UTF8(request->collections.names.items[0]),
                          "filter", BCON_DOCUMENT(op->filter));
    doc_append_except(command, op->opts,
                      NAMES("batchSize", "singleBatch", "exhaust", "maxAwaitTimeMS"));
    BCON_APPEND(command, "singleBatch", BCON_BOOL(true), "batchSize",
                BCON_INT64(BSON_MIN(doc_int(op->opts, "batchSize"), 0)));
    const bool ok = run_read_command(call, command, NULL);
    arena_rewind(&call->arena, &mark);
    return ok;
}

static void reword_failure(const stream_t *stream)
{
    call_t *call = stream->call;
    if (call_server_code(call) == 0 || call_in_transaction(call)) {
        return;
    }
    const failure_t failure = call_take_failure(call);
    if (request_parses(call, &stream->request)) {
        call_restore_failure(call, failure);
    } else {
        bson_destroy(failure.reply);
    }
}

static bool start(stream_t *stream)
{
    call_t *call = stream->call;
    const read_request_t *request = &stream->request;
    const bool merged =
        request->strategy == READ_PIPELINE || request->strategy == READ_SORT_THEN_FETCH;
    /* A failure ends a transaction, so there the call is parsed first; and a located read that
     * finds nothing never shows the server its projection. */
    if ((request->malformed || request->strategy == READ_SORT_THEN_FETCH ||
         (merged && call->in_callers_transaction)) &&
        !request_parses(call, &stream->request)) {
        return false;
    }
    if (merged) {
        stream->cursor = server_aggregate(call, request->collections.names.items[0],
                                          request->pipeline, request->pipeline_opts);
    } else if (request->strategy == READ_FIND) {
        stream->holds_answer = quick_find(call, request, &stream->quick);
        if (!stream->holds_answer && request->may_be_index_only) {
            request_read_documents(&call->arena, &stream->request);
        }
        if (!stream->holds_answer && !call_failed(call)) {
            stream->cursor = open_find(stream, request->collections.names.items[0], 0);
        }
    }
    return !call_failed(call);
}

/* The server reads a dropped collection as an empty one, so a short result would pass unseen. */
static void check_ending(const stream_t *stream, bool was_empty)
{
    call_t *call = stream->call;
    const read_request_t *request = &stream->request;
    if (call->own_transaction) {
        return;
    }
    const bool read_late = stream->outlived_first_batch || request->strategy == READ_CONCAT ||
                           request->strategy == READ_SORT_THEN_FETCH;
    if (call->catalog && request->collections.names.count > 1 && read_late) {
        (void)catalog_check_not_dropped(call);
    } else if (was_empty || (read_late && call->joined.count > 0)) {
        (void)catalog_confirm(call);
    }
}

bool request_proves_presence(const call_t *call, const read_request_t *request)
{
    return request->collections.names.count == 1 && call->joined.count == 0 &&
           !doc_mentions(request->pipeline, NAMES("$facet", "$unionWith"));
}

static bool confirm_first(const stream_t *stream)
{
    const read_request_t *request = &stream->request;
    return stream->call->own_transaction || request_proves_presence(stream->call, request) ||
           catalog_confirm(stream->call);
}

static bool step(stream_t *stream, const bson_t **doc)
{
    switch (stream->request.strategy) {
    case READ_CONCAT:
        return next_in_chain(stream, doc);
    case READ_SORT_THEN_FETCH:
        return next_located(stream, doc);
    default:
        return stream->holds_answer ? quick_next(&stream->quick, doc)
                                    : server_cursor_next(stream->call, stream->cursor, doc);
    }
}

bool stream_next(stream_t *stream, const bson_t **doc)
{
    if (stream->ended) {
        return false;
    }
    const bool first = !stream->started;
    stream->started = true;
    if (first && !start(stream)) {
        stream->ended = true;
        return false;
    }
    if (step(stream, doc)) {
        if (!first) {
            return true;
        }
        stream->outlived_first_batch = stream->cursor && mongoc_cursor_get_id(stream->cursor) != 0;
        stream->ended = !confirm_first(stream);
        return !stream->ended;
    }
    stream->ended = true;
    if (!call_failed(stream->call)) {
        check_ending(stream, first);
    } else if (first && stream->request.strategy == READ_PIPELINE) {
        reword_failure(stream);
    }
    return false;
}

bool stream_collect(call_t *call, const collection_set_t *collections, const bson_t *opts,
                    bool tagged, docs_t *docs)
{
    const operation_t find = {OP_FIND, collections->filter, NULL, opts};
    read_request_t request;
    if (!route_request(call, &find, collections, tagged, &request)) {
        return false;
    }
    stream_t *stream = stream_open(call, &request);
    const bson_t *doc;
    while (stream_next(stream, &doc)) {
        VEC_PUSH(&call->arena, *docs, arena_copy(&call->arena, doc));
    }
    stream_close(stream);
    return !call_failed(call);
}
