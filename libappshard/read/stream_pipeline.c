/* READ_PIPELINE: one aggregate, which is the caller's own or a find over several collections. */
#include "catalog/encryption.h"
#include "read/find.h"
#include "read/stream_variant.h"
#include "read/workers.h"
#include "server/commands.h"

typedef struct {
    stream_t stream;
    bool has_stepped;
    bson_t *unsized; /* The last result of a sized request, without its size. */
} pipeline_stream_t;

static status_t start(stream_t *stream)
{
    call_t *call = stream->call;
    const read_request_t *request = &stream->request;
    /* An error ends a transaction, so there the find cannot be validated after the fact. */
    if (request->malformed || call->in_callers_transaction) {
        TRY(find_validate(call, request));
    }
    const bson_t *finish = workers_run(call, request);
    stream->cursor = server_aggregate(call, finish ? "" : request->collections.names.items[0],
                                      finish ? finish : request->pipeline, request->pipeline_opts);
    if (request->sized) {
        ((pipeline_stream_t *)stream)->unsized = arena_doc(&call->arena);
    }
    return STATUS_OK;
}

/* Ciphertext is longer than its plaintext, so a result in which the driver has decrypted anything
 * is shorter than the server says. */
static status_t check_and_remove_size(pipeline_stream_t *pipeline, const bson_t **doc)
{
    const int64_t sent_size = doc_int(*doc, SENT_SIZE_FIELD);
    bson_reinit(pipeline->unsized);
    doc_append_except(pipeline->unsized, *doc, NAMES(SENT_SIZE_FIELD));
    *doc = pipeline->unsized;
    if (pipeline->unsized->len != sent_size) {
        return encryption_refuse_copy(pipeline->stream.call);
    }
    return STATUS_OK;
}

static status_t next(stream_t *stream, const bson_t **doc)
{
    pipeline_stream_t *pipeline = (pipeline_stream_t *)stream;
    const bool is_first = !pipeline->has_stepped;
    pipeline->has_stepped = true;
    const status_t status = server_cursor_next(stream->call, stream->cursor, doc);
    /* If the caller's find is wrong in itself, the caller gets the error of a find, and not that of
     * the pipeline which stands for it. */
    if (is_first && status_is_from_server(status) && !call_in_transaction(stream->call)) {
        TRY(find_validate(stream->call, &stream->request));
    }
    if (*doc && stream->request.sized) {
        return check_and_remove_size(pipeline, doc);
    }
    return status;
}

const stream_variant_t STREAM_PIPELINE = {
    .size = sizeof(pipeline_stream_t), .start = start, .next = next};
