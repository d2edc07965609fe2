/* READ_SORT_THEN_FIND: a pipeline sorts the ids of all collections, and a find then reads each
 * document. This serves a sorted find whose projection no pipeline can express. */
#include "plan/cover.h"
#include "read/find.h"
#include "read/stream_variant.h"
#include "server/commands.h"

typedef struct {
    stream_t stream;       /* Its cursor gives {_id, SOURCE_FIELD} for each document, in order. */
    server_cursor_t *find; /* The find for the current document. */
} sort_then_find_stream_t;

static status_t start(stream_t *stream)
{
    const read_request_t *request = &stream->request;
    /* If nothing matches, no find ever shows the server the projection, so it is checked here. */
    TRY(find_validate(stream->call, request));
    stream->cursor = server_aggregate(stream->call, request->collections.names.items[0],
                                      request->pipeline, request->pipeline_opts);
    return STATUS_OK;
}

static const bson_t *document_filter(arena_t *arena, const read_request_t *request,
                                     const bson_t *location)
{
    bson_iter_t id;
    (void)doc_find(location, "_id", &id);
    bson_t *by_id = DOC(arena, "_id", "{", "$eq", BCON_ITER(&id), "}");
    /* A collation can make different ids equal, but their hashes still differ. */
    if (doc_has(request->find_opts, "collation")) {
        BCON_APPEND(by_id, "$expr", "{", "$eq", "[", "{", "$toHashedIndexKey", "$_id", "}", "{",
                    "$toHashedIndexKey", "{", "$literal", BCON_ITER(&id), "}", "}", "]", "}");
    }
    /* A positional projection needs the caller's filter. But a filter that matches at random has
     * chosen this document already, and must not get a second chance to drop it. */
    const bson_t *callers = request->op->filter;
    return filter_is_random(callers) ? by_id : filter_and(arena, callers, by_id);
}

static void close_find(stream_t *stream)
{
    sort_then_find_stream_t *sorted = (sort_then_find_stream_t *)stream;
    server_cursor_destroy(sorted->find);
    sorted->find = NULL;
}

static status_t find_document(stream_t *stream, const bson_t *location, const bson_t **doc)
{
    sort_then_find_stream_t *sorted = (sort_then_find_stream_t *)stream;
    call_t *call = stream->call;
    const arena_t mark = call->arena;
    close_find(stream);
    sorted->find = server_find(call, doc_string(location, SOURCE_FIELD),
                               document_filter(&call->arena, &stream->request, location),
                               stream->request.find_opts);
    arena_rewind(&call->arena, &mark);
    return server_cursor_next(call, sorted->find, doc);
}

static status_t next(stream_t *stream, const bson_t **doc)
{
    /* A document that was deleted or changed since the sort is left out. */
    while (!*doc) {
        const bson_t *location;
        TRY(server_cursor_next(stream->call, stream->cursor, &location));
        if (!location) {
            break;
        }
        TRY(find_document(stream, location, doc));
    }
    return STATUS_OK;
}

const stream_variant_t STREAM_SORT_THEN_FIND = {.size = sizeof(sort_then_find_stream_t),
                                                .sends_many_finds = true,
                                                .start = start,
                                                .next = next,
                                                .close = close_find};
