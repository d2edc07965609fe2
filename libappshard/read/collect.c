#include "read/collect.h"

#include "read/stream.h"

status_t collect_docs(call_t *call, const collection_set_t *collections, const bson_t *opts,
                      request_use_t use, docs_t *docs)
{
    const operation_t find = {.kind = OP_FIND, .filter = collections->filter, .opts = opts};
    read_request_t request;
    TRY(route_request(call, &find, collections, use, &request));
    stream_t *stream = stream_open(call, &request, NULL);
    const bson_t *doc;
    status_t status = stream_next(stream, &doc);
    while (doc) {
        VEC_PUSH(&call->arena, *docs, arena_copy(&call->arena, doc));
        status = stream_next(stream, &doc);
    }
    stream_close(stream);
    return status;
}
