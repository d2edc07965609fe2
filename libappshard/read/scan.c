/* Feeds the documents of a cursor to a visitor. */
#include "read/scan.h"

#include "server/cursor.h"
#include "server/driver_quirks.h"

enum { SCAN_BATCH_SIZE = 50000, MAX_BATCH_BYTES = 8 << 20 };

/* The server closes a cursor that is idle for long, and a paced job could take longer than that
 * over a batch of the server's default size. So the cursor asks for one batch of the job's at a
 * time. */
static server_cursor_t *open_cursor(call_t *call, const char *name, const bson_t *filter,
                                    const bson_t *opts, size_t batch_size)
{
    const arena_t mark = call->arena;
    bson_t *all_opts = DOC(&call->arena, "batchSize", BCON_INT64((int64_t)batch_size));
    doc_append_all(all_opts, opts);
    server_cursor_t *cursor =
        server_find(call, name, quirk_scannable(call, name, filter), all_opts);
    arena_rewind(&call->arena, &mark);
    return cursor;
}

static status_t visit_each(call_t *call, server_cursor_t *cursor, doc_visitor_t visit,
                           void *context)
{
    for (;;) {
        const bson_t *doc;
        TRY(server_cursor_next(call, cursor, &doc));
        if (!doc) {
            return STATUS_OK;
        }
        const arena_t mark = call->arena;
        TRY(visit(doc, context));
        arena_rewind(&call->arena, &mark);
    }
}

status_t scan_each(call_t *call, const char *name, const bson_t *filter, const bson_t *opts,
                   doc_visitor_t visit, void *context)
{
    server_cursor_t *cursor = open_cursor(call, name, filter, opts, SCAN_BATCH_SIZE);
    const status_t status = visit_each(call, cursor, visit, context);
    server_cursor_destroy(cursor);
    return status;
}

static status_t read_batch(call_t *call, server_cursor_t *cursor, size_t batch_size, docs_t *docs,
                           bool *at_end)
{
    size_t bytes = 0;
    while (docs->count < batch_size && bytes < MAX_BATCH_BYTES) {
        const bson_t *doc;
        TRY(server_cursor_next(call, cursor, &doc));
        if (!doc) {
            *at_end = true;
            break;
        }
        VEC_PUSH(&call->arena, *docs, arena_copy(&call->arena, doc));
        bytes += doc->len;
    }
    return STATUS_OK;
}

static status_t visit_batches(call_t *call, server_cursor_t *cursor, size_t batch_size,
                              batch_visitor_t visit, void *context)
{
    bool at_end = false;
    while (!at_end) {
        const arena_t mark = call->arena;
        docs_t docs = {0};
        TRY(read_batch(call, cursor, batch_size, &docs, &at_end));
        if (docs.count > 0) {
            TRY(visit(&docs, context));
        }
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

status_t scan_batches(call_t *call, const char *name, const bson_t *filter, const bson_t *opts,
                      size_t batch_size, batch_visitor_t visit, void *context)
{
    server_cursor_t *cursor = open_cursor(call, name, filter, opts, batch_size);
    const status_t status = visit_batches(call, cursor, batch_size, visit, context);
    server_cursor_destroy(cursor);
    return status;
}
