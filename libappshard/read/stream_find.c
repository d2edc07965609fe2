/* READ_FIND: one find on one collection. Where the answer is likely to be small, the stream asks
 * for it as a single batch. Otherwise, or if that answer will not do, it opens a cursor. */
#include "read/find.h"
#include "read/single_batch.h"
#include "read/stream_variant.h"
#include "server/commands.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the stream must come first. */
typedef struct {
    stream_t stream;
    bson_t *current;
    bson_iter_t batch; /* The rest of the single batch, where the stream has no cursor. */
} find_stream_t;

static bool suits_single_batch(const call_t *call, const read_request_t *request)
{
    const collection_set_t *collections = &request->collections;
    const bool is_keyed_bucket = !table_is_log(collections->table) &&
                                 collections->table->key.count > 0 &&
                                 !doc_is_empty(collections->filter);
    if (!is_keyed_bucket && !request->may_be_index_only) {
        return false;
    }
    return !request->tagged && collections->filter &&
           single_batch_is_possible(call, request->find_opts);
}

static status_t start(stream_t *stream)
{
    call_t *call = stream->call;
    read_request_t *request = &stream->request;
    bool answered = false;
    if (suits_single_batch(call, request)) {
        find_stream_t *find = (find_stream_t *)stream;
        find->current = arena_doc(&call->arena);
        TRY(single_batch_find(call, request, &find->batch, &answered));
    }
    if (answered) {
        return STATUS_OK;
    }
    if (request->may_be_index_only) {
        read_request_avoid_index_only(&call->arena, request);
    }
    stream->cursor = find_open(call, request, request->collections.names.items[0], 0);
    return STATUS_OK;
}

static status_t next(stream_t *stream, const bson_t **doc)
{
    if (stream->cursor) {
        return server_cursor_next(stream->call, stream->cursor, doc);
    }
    find_stream_t *find = (find_stream_t *)stream;
    if (iter_next_doc(&find->batch, find->current)) {
        *doc = find->current;
    }
    return STATUS_OK;
}

const stream_variant_t STREAM_FIND = {.size = sizeof(find_stream_t), .start = start, .next = next};
