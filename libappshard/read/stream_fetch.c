/* The stream of a fetch. It holds the log's first results back until they are known to stand, and
 * otherwise reads the log again; see read/fetch.h. */
#include "read/resolve.h"
#include "read/stream.h"
#include "read/stream_variant.h"

typedef struct {
    stream_t stream;
    docs_t held;
    size_t given; /* How many of the held results the reader has had. */
} fetch_stream_t;

enum { MAX_HELD_BYTES = 16 << 20 };

/* Holds the whole answer if it came in one batch, or if it is a window that fits in memory, and
 * otherwise only its first result. */
static status_t hold_first_results(fetch_stream_t *fetch)
{
    arena_t *arena = &fetch->stream.call->arena;
    const bool is_window = fetch->stream.request.collections.is_window;
    size_t bytes = 0;
    fetch->held = (docs_t){0};
    do {
        const bson_t *doc;
        TRY(stream_next(fetch->stream.inner, &doc));
        if (!doc) {
            break;
        }
        VEC_PUSH(arena, fetch->held, arena_copy(arena, doc));
        bytes += doc->len;
    } while (stream_has_read_all(fetch->stream.inner) || (is_window && bytes < MAX_HELD_BYTES));
    return STATUS_OK;
}

static void close_inner(stream_t *stream)
{
    if (stream->inner) {
        stream_close(stream->inner);
    }
}

/* The inner stream is made at the first step, so a rewind may free it and leave the outer one. */
static void forget_inner(void *stream)
{
    ((stream_t *)stream)->inner = NULL;
}

static status_t start(stream_t *stream)
{
    fetch_stream_t *fetch = (fetch_stream_t *)stream;
    arena_own(&stream->call->arena, stream, forget_inner);
    bool is_stale;
    do {
        close_inner(stream);
        stream->inner = stream_open_direct(stream->call, &stream->request, &stream->joins);
        TRY(hold_first_results(fetch));
        TRY(resolve_recheck_request(stream->call, &fetch->held, &stream->request, &is_stale));
    } while (is_stale);
    return STATUS_OK;
}

static status_t next(stream_t *stream, const bson_t **doc)
{
    fetch_stream_t *fetch = (fetch_stream_t *)stream;
    if (fetch->given == fetch->held.count) {
        return stream_next(stream->inner, doc);
    }
    *doc = fetch->held.items[fetch->given];
    fetch->given++;
    return STATUS_OK;
}

static const stream_variant_t STREAM_FETCH = {
    .size = sizeof(fetch_stream_t), .start = start, .next = next, .close = close_inner};

stream_t *stream_open(call_t *call, const read_request_t *request, const joins_t *joins)
{
    if (request->collections.fetch) {
        return stream_new(call, &STREAM_FETCH, request, joins);
    }
    return stream_open_direct(call, request, joins);
}
