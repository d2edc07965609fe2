/* READ_IN_PARTS: one read for each part of the collections, one after the other; see plan/parts.h.
 *
 * An unsorted find gives the parts' results in turn. A sorted one gathers them in the client and
 * merges them, so that the server holds only one part at a time. A count adds them up. */
#include "layout/period.h"
#include "plan/make_request.h"
#include "read/sorted_runs.h"
#include "read/stream.h"
#include "read/stream_variant.h"

typedef struct {
    stream_t stream;
    /* A reader may rewind the call's arena between two steps. This arena stands in for it during
     * each step, so that a part which is opened in one step lasts into the next. */
    arena_t arena;
    arena_t before_part; /* A mark of `arena`. */
    size_t next_part;
    stream_t *part;
    sorted_runs_t *runs; /* Only a sorted find has these. */
    int64_t seen;        /* The results so far, the skipped ones included. */
} parts_stream_t;

static void close_part(parts_stream_t *parts)
{
    arena_rewind(&parts->stream.call->arena, &parts->before_part);
    parts->part = NULL;
}

/* `needed` is the most results that can be of use, or 0 for all. */
static status_t open_part(parts_stream_t *parts, int64_t needed)
{
    call_t *call = parts->stream.call;
    parts->before_part = call->arena;
    read_request_t request;
    bson_error_t error;
    if (!read_request_for_part(&call->arena, &parts->stream.request, parts->next_part, needed,
                               &request, &error)) {
        return status_from_error(call, &error, NULL);
    }
    parts->next_part++;
    parts->part = stream_open_whole(call, &request, NULL);
    return STATUS_OK;
}

static bool has_next_part(const parts_stream_t *parts)
{
    return parts->next_part < parts->stream.request.parts.count;
}

/* ---- A count ---- */

static status_t next_count(parts_stream_t *parts, const bson_t **doc)
{
    const read_request_t *request = &parts->stream.request;
    const int64_t needed = read_request_needed(request);
    int64_t total = 0;
    while (has_next_part(parts) && (needed == 0 || total < needed)) {
        TRY(open_part(parts, needed));
        const bson_t *count;
        TRY(stream_next(parts->part, &count));
        total += doc_int(count, "n");
        close_part(parts);
    }
    parts->next_part = request->parts.count;
    *doc = read_request_count_result(&parts->stream.call->arena, request, total);
    return STATUS_OK;
}

/* ---- A sorted find ---- */

static status_t gather_part(parts_stream_t *parts, int64_t *gathered)
{
    spool_t *spool = sorted_runs_add(parts->runs);
    TRY(open_part(parts, read_request_needed(&parts->stream.request)));
    for (;;) {
        const bson_t *doc;
        TRY(stream_next(parts->part, &doc));
        if (!doc) {
            close_part(parts);
            return STATUS_OK;
        }
        bson_error_t error;
        if (!spool_add(spool, doc, &error)) {
            return status_from_error(parts->stream.call, &error, NULL);
        }
        ++*gathered;
    }
}

/* Once enough results are at hand, a later period cannot have a better one. An undated document
 * can, since other types sort both before and after dates. */
static bool can_skip_part(const parts_stream_t *parts, int64_t gathered)
{
    const read_request_t *request = &parts->stream.request;
    if (request->time_direction == 0 || gathered < read_request_needed(request)) {
        return false;
    }
    const int32_t period = request->parts.items[parts->next_part].partitions.items[0].period;
    return period != PERIOD_UNDATED;
}

static bool continues_period(const parts_t *all, size_t index)
{
    const partitions_t *before = &all->items[index - 1].partitions;
    return before->count > 0 &&
           before->items[before->count - 1].period == all->items[index].partitions.items[0].period;
}

static status_t gather_parts(parts_stream_t *parts)
{
    const read_request_t *request = &parts->stream.request;
    parts->runs = sorted_runs_new(parts->stream.call, request->op->opts);
    int64_t gathered = 0;
    /* A period may span several parts, so only the results of whole periods count. */
    int64_t of_whole_periods = 0;
    while (has_next_part(parts)) {
        if (parts->next_part > 0 && !continues_period(&request->parts, parts->next_part)) {
            of_whole_periods = gathered;
        }
        if (can_skip_part(parts, of_whole_periods)) {
            parts->next_part++;
        } else {
            TRY(gather_part(parts, &gathered));
        }
    }
    return STATUS_OK;
}

static status_t next_sorted(parts_stream_t *parts, const bson_t **doc)
{
    if (!parts->runs) {
        TRY(gather_parts(parts));
    }
    return sorted_runs_next(parts->runs, doc);
}

/* ---- An unsorted find ---- */

static status_t next_unsorted(parts_stream_t *parts, const bson_t **doc)
{
    const int64_t needed = read_request_needed(&parts->stream.request);
    *doc = NULL;
    while (!*doc && (parts->part || has_next_part(parts))) {
        if (!parts->part) {
            TRY(open_part(parts, needed > 0 ? needed - parts->seen : 0));
        }
        TRY(stream_next(parts->part, doc));
        if (!*doc) {
            close_part(parts);
        }
    }
    return STATUS_OK;
}

/* ---- The variant ---- */

static status_t next_in_window(parts_stream_t *parts, const bson_t **doc)
{
    const read_request_t *request = &parts->stream.request;
    if (request->op->kind == OP_AGGREGATE) {
        return next_count(parts, doc);
    }
    const int64_t needed = read_request_needed(request);
    if (needed > 0 && parts->seen == needed) {
        return STATUS_OK;
    }
    do {
        if (request->is_sorted) {
            TRY(next_sorted(parts, doc));
        } else {
            TRY(next_unsorted(parts, doc));
        }
        parts->seen++;
    } while (*doc && parts->seen <= request->skip);
    return STATUS_OK;
}

static status_t next(stream_t *stream, const bson_t **doc)
{
    parts_stream_t *parts = (parts_stream_t *)stream;
    call_t *call = stream->call;
    const arena_t callers = call->arena;
    call->arena = parts->arena;
    const status_t status = next_in_window(parts, doc);
    parts->arena = call->arena;
    call->arena = callers;
    return status;
}

static void close_parts(stream_t *stream)
{
    arena_free(&((parts_stream_t *)stream)->arena);
}

static const stream_variant_t STREAM_PARTS = {
    .size = sizeof(parts_stream_t), .sends_many_finds = true, .next = next, .close = close_parts};

stream_t *stream_open_direct(call_t *call, const read_request_t *request, const joins_t *joins)
{
    if (request->strategy == READ_IN_PARTS) {
        return stream_new(call, &STREAM_PARTS, request, joins);
    }
    return stream_open_whole(call, request, joins);
}
