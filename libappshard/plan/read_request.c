#include "plan/read_request.h"

#include "base/error.h"
#include "plan/filter.h"
#include "plan/stages.h"

bson_t *shared_read_options(arena_t *arena, const bson_t *opts)
{
    return doc_only(
        arena, opts,
        NAMES("collation", "let", "comment", "maxTimeMS", "readConcern", "allowDiskUse"));
}

bool read_request_refuse(bson_error_t *error, const char *what, const collection_set_t *collections,
                         const char *way_out)
{
    return FAIL(error, APPSHARD_ERROR_REFUSED,
                "%s cannot be answered over %zu collections; narrow the filter to one bucket%s",
                what, collections->names.count, way_out);
}

int window_time_direction(const collection_set_t *collections, const bson_t *sort, int64_t needed)
{
    return needed > 0 ? time_direction(collections, sort) : 0;
}

int64_t read_request_needed(const read_request_t *request)
{
    return window_end(request->skip, request->limit);
}

bool read_request_choose_parts(arena_t *arena, request_flags_t flags, const bson_t *sort,
                               read_request_t *request)
{
    const int direction =
        window_time_direction(&request->collections, sort, read_request_needed(request));
    if (!flags.allows_parts || request->malformed || doc_mentions(sort, NAMES("$meta")) ||
        !needs_parts(&request->collections, direction)) {
        return false;
    }
    if (direction != 0) {
        request->collections = collections_by_time(arena, &request->collections, direction);
    }
    request->strategy = READ_IN_PARTS;
    request->parts = parts_of(arena, &request->collections, direction);
    request->is_sorted = !doc_is_empty(sort);
    request->time_direction = direction;
    request->part_flags = flags;
    request->part_flags.allows_parts = false;
    request->part_flags.with_sort_fields = request->is_sorted;
    /* The filter already keeps the server from answering from an index alone. */
    request->part_flags.may_have_covering_index = false;
    return true;
}

void read_request_avoid_index_only(arena_t *arena, read_request_t *request)
{
    request->collections.filter = filter_reading_documents(arena, request->collections.filter);
    request->may_be_index_only = false;
}

const bson_t *read_request_count_result(arena_t *arena, const read_request_t *request,
                                        int64_t total)
{
    int64_t count = total - request->skip;
    if (request->limit > 0) {
        count = BSON_MIN(count, request->limit);
    }
    if (count <= 0) {
        return NULL;
    }
    const bson_t *stages = request->op->body;
    const char *name =
        doc_string(pipeline_stage_at(arena, stages, bson_count_keys(stages) - 1), "$count");
    bson_t *result = name ? arena_doc(arena) : DOC(arena, "_id", BCON_INT32(1));
    doc_append_count(result, name ? name : "n", count);
    return result;
}

const bson_t *read_request_command(arena_t *arena, const read_request_t *request)
{
    const char *first = request->collections.names.items[0];
    if (!request->pipeline) {
        bson_t *find = DOC(arena, "find", BCON_UTF8(first), "filter",
                           BCON_DOCUMENT(request->collections.filter));
        bson_concat(find, request->find_opts);
        return find;
    }
    bson_t *aggregate = arena_doc(arena);
    if (first[0] != '\0') {
        BSON_APPEND_UTF8(aggregate, "aggregate", first);
    } else {
        /* An empty name stands for a pipeline on the database itself. */
        BSON_APPEND_INT32(aggregate, "aggregate", 1);
    }
    BSON_APPEND_ARRAY(aggregate, "pipeline", request->pipeline);
    if (request->op->kind == OP_AGGREGATE) {
        bson_concat(aggregate, request->pipeline_opts);
    } else {
        doc_append_except(aggregate, request->pipeline_opts, NAMES("batchSize"));
        const bson_t *batch_opts = doc_has(request->pipeline_opts, "batchSize")
                                       ? request->pipeline_opts
                                       : request->op->opts;
        BSON_APPEND_DOCUMENT(aggregate, "cursor", doc_only(arena, batch_opts, NAMES("batchSize")));
    }
    return aggregate;
}
