/* The front of every stream. The server reads an absent collection as an empty one, so a switch or
 * a drop could shorten a result unseen. The checks for that are here, and not in the variants. */
#include "read/stream.h"

#include "base/invariant.h"
#include "read/stream_variant.h"

static const stream_variant_t *variant_for(read_strategy_t strategy)
{
    switch (strategy) {
    case READ_PIPELINE:
        return &STREAM_PIPELINE;
    case READ_CONCAT:
        return &STREAM_CONCAT;
    case READ_SORT_THEN_FIND:
        return &STREAM_SORT_THEN_FIND;
    case READ_FIND:
    case READ_IN_PARTS:
        break;
    }
    return &STREAM_FIND;
}

void stream_close(stream_t *stream)
{
    if (stream->variant->close) {
        stream->variant->close(stream);
    }
    server_cursor_destroy(stream->cursor);
    stream->cursor = NULL;
    stream->state = STREAM_ENDED;
}

static void close_with_arena(void *stream)
{
    stream_close(stream);
}

stream_t *stream_new(call_t *call, const stream_variant_t *variant, const read_request_t *request,
                     const joins_t *joins)
{
    stream_t *stream = arena_alloc(&call->arena, variant->size);
    stream->variant = variant;
    stream->call = call;
    stream->request = *request;
    if (joins) {
        stream->joins = *joins;
    }
    return arena_own(&call->arena, stream, close_with_arena);
}

stream_t *stream_open_whole(call_t *call, const read_request_t *request, const joins_t *joins)
{
    INVARIANT(request->strategy != READ_IN_PARTS);
    return stream_new(call, variant_for(request->strategy), request, joins);
}

static const stream_t *reader_of(const stream_t *stream)
{
    return stream->inner ? stream->inner : stream;
}

mongoc_cursor_t *stream_cursor(const stream_t *stream)
{
    return server_cursor_driver(reader_of(stream)->cursor);
}

bool stream_sends_many_finds(const stream_t *stream)
{
    return reader_of(stream)->variant->sends_many_finds;
}

bool stream_has_read_all(const stream_t *stream)
{
    return !stream_sends_many_finds(stream) && !reader_of(stream)->has_more_batches;
}

/* $facet and $unionWith can give a document even if their input is absent. */
static bool document_shows_match(const stream_t *stream)
{
    return stream->call->catalog && catalog_is_plain(stream->call) &&
           !doc_mentions(stream->request.pipeline, NAMES("$facet", "$unionWith"));
}

/* Reads the record again. Even after a failure, `was_dropped` tells whether the collection has been
 * dropped or renamed since the read was planned. */
static status_t refresh_and_compare(call_t *call, bool *was_dropped)
{
    const record_t *known = catalog_record(call);
    const status_t status = catalog_refresh(call);
    *was_dropped = record_exists(known) && !record_same_epoch(known, catalog_record(call));
    return status;
}

/* A stream that took several round trips may have reached a collection only after it was gone. A
 * drop and a rename do not wait for the lease, so this asks in any case. */
static status_t check_end(const stream_t *stream, bool was_empty)
{
    call_t *call = stream->call;
    const bool read_late = !stream_has_read_all(stream);
    if (read_late && call->catalog && stream->request.collections.names.count > 1) {
        bool was_dropped;
        const status_t status = refresh_and_compare(call, &was_dropped);
        if (was_dropped) {
            return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                  "%s was dropped or renamed while the cursor was open, so its "
                                  "results may be short; read again",
                                  call_logical_namespace(call));
        }
        TRY(status);
    }
    if (was_empty || (read_late && stream->joins.count > 0)) {
        return catalog_confirm(call, &stream->joins, false);
    }
    return STATUS_OK;
}

/* Another process may have dropped the collection within the lease. Before the first result the
 * read can still start again, whereas check_end() could only fail it. */
static status_t check_start(const stream_t *stream)
{
    call_t *call = stream->call;
    if (stream->has_more_batches && call->catalog && stream->request.collections.names.count > 1) {
        bool was_dropped;
        TRY(refresh_and_compare(call, &was_dropped));
        if (was_dropped) {
            return catalog_layout_changed(call);
        }
    }
    return catalog_confirm(call, &stream->joins, document_shows_match(stream));
}

static status_t advance(stream_t *stream, const bson_t **doc)
{
    const bool is_first = stream->state == STREAM_NEW;
    stream->state = STREAM_OPEN;
    if (is_first && stream->variant->start) {
        TRY(stream->variant->start(stream));
    }
    TRY(stream->variant->next(stream, doc));
    if (is_first && *doc) {
        stream->has_more_batches = stream->cursor && server_cursor_is_open(stream->cursor);
    }
    /* An inner stream has made these checks itself. A unit confirms the layout once, before
     * it commits. */
    if (stream->inner || stream->variant->has_confirmed_layout || stream->call->own_transaction) {
        return STATUS_OK;
    }
    if (!*doc) {
        return check_end(stream, is_first);
    }
    return is_first ? check_start(stream) : STATUS_OK;
}

status_t stream_next(stream_t *stream, const bson_t **doc)
{
    *doc = NULL;
    if (stream->state == STREAM_ENDED) {
        return STATUS_OK;
    }
    const status_t status = advance(stream, doc);
    if (status) {
        *doc = NULL;
    }
    if (!*doc) {
        stream->state = STREAM_ENDED;
    }
    return status;
}
