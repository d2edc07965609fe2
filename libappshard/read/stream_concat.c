/* READ_CONCAT: a find on each collection in turn. The stream applies skip and limit itself. */
#include "read/find.h"
#include "read/stream_variant.h"
#include "server/commands.h"

typedef struct {
    stream_t stream;
    size_t next_collection;
    int64_t seen; /* The documents that were read, the skipped ones included. */
    int64_t end;  /* The value of `seen` at which the limit is reached; 0 without a limit. */
} concat_stream_t;

static status_t start(stream_t *stream)
{
    concat_stream_t *concat = (concat_stream_t *)stream;
    const read_request_t *request = &stream->request;
    concat->end = read_request_needed(request);
    if (request->malformed) {
        return find_validate(stream->call, request);
    }
    return STATUS_OK;
}

static void open_next_collection(concat_stream_t *concat)
{
    stream_t *stream = &concat->stream;
    const char *name = stream->request.collections.names.items[concat->next_collection];
    const int64_t limit = concat->end > 0 ? concat->end - concat->seen : 0;
    concat->next_collection++;
    server_cursor_destroy(stream->cursor);
    stream->cursor = find_open(stream->call, &stream->request, name, limit);
}

/* Gives the next document of the collections in turn, whatever the skip and the limit. */
static status_t read_one(concat_stream_t *concat, const bson_t **doc)
{
    stream_t *stream = &concat->stream;
    for (;;) {
        if (stream->cursor) {
            TRY(server_cursor_next(stream->call, stream->cursor, doc));
        }
        if (*doc || concat->next_collection == stream->request.collections.names.count) {
            return STATUS_OK;
        }
        open_next_collection(concat);
    }
}

static status_t next(stream_t *stream, const bson_t **doc)
{
    concat_stream_t *concat = (concat_stream_t *)stream;
    if (concat->end > 0 && concat->seen == concat->end) {
        return STATUS_OK;
    }
    do {
        TRY(read_one(concat, doc));
        concat->seen++;
    } while (*doc && concat->seen <= stream->request.skip);
    return STATUS_OK;
}

const stream_variant_t STREAM_CONCAT = {
    .size = sizeof(concat_stream_t), .sends_many_finds = true, .start = start, .next = next};
