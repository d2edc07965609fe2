/* READ_FIND: one find on one collection.
 *
 * Where the answer is likely to be small, the stream asks for it as a single batch of one raw
 * command. That is less work for the driver than a cursor, and the whole answer can be looked at
 * before any of it is given out. Otherwise, or if that answer will not do, it opens a cursor. */
#include "read/find.h"
#include "read/source.h"
#include "read/stream_variant.h"
#include "server/commands.h"

enum { SINGLE_BATCH_SIZE = 2000 };

typedef struct {
    stream_t stream;
    bson_iter_t batch; /* The rest of the single batch, where the stream has no cursor. */
    bson_t *current;
} find_stream_t;

static bool is_simple_option(const bson_iter_t *option)
{
    if (iter_is(option, "projection") || iter_is(option, "sort")) {
        return BSON_ITER_HOLDS_DOCUMENT(option);
    }
    return iter_is(option, "limit") && BSON_ITER_HOLDS_INT(option) &&
           bson_iter_as_int64(option) > 0;
}

/* Only a find that the driver would pass on unchanged can be sent as a raw command. It must go to
 * the primary, so that a cursor which it leaves open can be killed there. */
static bool suits_single_batch(const call_t *call, const read_request_t *request)
{
    const collection_set_t *collections = &request->collections;
    const bool is_keyed_bucket = !table_is_log(collections->table) &&
                                 collections->table->key.count > 0 &&
                                 !doc_is_empty(collections->filter);
    if (!is_keyed_bucket && !request->may_be_index_only) {
        return false;
    }
    if (request->tagged || !collections->filter || call->session || call->server_id ||
        call->own_transaction) {
        return false;
    }
    DOC_EACH (option, request->find_opts) {
        if (!is_simple_option(&option)) {
            return false;
        }
    }
    return source_prefers_primary(call);
}

/* The search for the type's byte spares most documents the walk through their fields. */
static bool may_have_null(const bson_iter_t *document)
{
    uint32_t length;
    const uint8_t *bytes;
    bson_iter_document(document, &length, &bytes);
    return memchr(bytes, BSON_TYPE_NULL, length) != NULL;
}

static bool has_null(bson_iter_t fields)
{
    while (bson_iter_next(&fields)) {
        if (BSON_ITER_HOLDS_NULL(&fields)) {
            return true;
        }
        if (BSON_ITER_HOLDS_DOCUMENT(&fields) && may_have_null(&fields) &&
            has_null(iter_children(&fields))) {
            return true;
        }
    }
    return false;
}

/* Sets `answered` if the batch is the whole and right answer. */
static status_t try_single_batch(find_stream_t *find, bool *answered)
{
    call_t *call = find->stream.call;
    const read_request_t *request = &find->stream.request;
    const char *collection = request->collections.names.items[0];
    bson_t *command = arena_doc(&call->arena);
    BSON_APPEND_UTF8(command, "find", collection);
    BSON_APPEND_DOCUMENT(command, "filter", request->collections.filter);
    BSON_APPEND_INT32(command, "batchSize", SINGLE_BATCH_SIZE);
    doc_append_all(command, request->find_opts);
    const bson_t *reply;
    const status_t status = run_read_command(call, command, &reply);
    /* The driver reports a cursor's error differently from a command's. The cursor will meet the
     * same rejection, and the caller then gets it as from a plain collection. */
    if (status_is_rejection(status)) {
        return STATUS_OK;
    }
    TRY(status);
    const int64_t cursor_id = doc_int(reply, "cursor.id");
    if (cursor_id != 0) {
        find_kill_cursor(call, collection, cursor_id);
        return STATUS_OK;
    }
    find->batch = iter_children_at(reply, "cursor.firstBatch");
    find->current = arena_doc(&call->arena);
    /* An index holds null for a missing field, so a null that came from one may be wrong. */
    *answered = !request->may_be_index_only || !has_null(find->batch);
    return STATUS_OK;
}

static status_t start(stream_t *stream)
{
    call_t *call = stream->call;
    read_request_t *request = &stream->request;
    bool answered = false;
    if (suits_single_batch(call, request)) {
        TRY(try_single_batch((find_stream_t *)stream, &answered));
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
    if (!bson_iter_next(&find->batch)) {
        return STATUS_OK;
    }
    uint32_t length;
    const uint8_t *bytes;
    bson_iter_document(&find->batch, &length, &bytes);
    if (bson_init_static(find->current, bytes, length)) {
        *doc = find->current;
    }
    return STATUS_OK;
}

const stream_variant_t STREAM_FIND = {.size = sizeof(find_stream_t), .start = start, .next = next};
