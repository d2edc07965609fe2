#include "plan/read_request.h"

#include "base/error.h"
#include "plan/cover.h"
#include "plan/read_plan.h"

#define SCORE_FIELD "_appshard_score"

enum { FIRST_BATCH_DOCUMENTS = 101 };

bson_t *shared_read_options(arena_t *arena, const bson_t *opts)
{
    return doc_only(
        arena, opts,
        NAMES("collation", "let", "comment", "maxTimeMS", "readConcern", "allowDiskUse"));
}

static bool refuse(bson_error_t *error, const char *what, const collection_set_t *collections,
                   const char *way_out)
{
    return FAIL(error, APPSHARD_ERROR_REFUSED,
                "%s cannot be answered over %zu collections; narrow the filter to one bucket%s",
                what, collections->names.count, way_out);
}

static bool option_fits(const bson_iter_t *option)
{
    const char *name = bson_iter_key(option);
    if (name_in(name, NAMES("sort", "projection"))) {
        return BSON_ITER_HOLDS_DOCUMENT(option) || BSON_ITER_HOLDS_NULL(option);
    }
    if (name_in(name, NAMES("skip", "limit", "batchSize"))) {
        return BSON_ITER_HOLDS_NULL(option) ||
               (BSON_ITER_HOLDS_NUMBER(option) && bson_iter_as_double(option) >= 0);
    }
    return !name_in(name, NAMES("singleBatch", "noCursorTimeout", "allowPartialResults")) ||
           BSON_ITER_HOLDS_BOOL(option);
}

static void read_window(const bson_t *opts, read_request_t *request)
{
    DOC_EACH (option, opts) {
        request->malformed = request->malformed || !option_fits(&option);
    }
    request->skip = BSON_MAX(doc_int(opts, "skip"), 0);
    request->limit = BSON_MAX(doc_int(opts, "limit"), 0);
    if (doc_flag(opts, "singleBatch")) {
        const int64_t batch =
            doc_int(opts, "batchSize") > 0 ? doc_int(opts, "batchSize") : FIRST_BATCH_DOCUMENTS;
        request->limit = request->limit > 0 ? BSON_MIN(request->limit, batch) : batch;
    }
}

static bool has_positional_field(const bson_iter_t *field)
{
    if (strstr(bson_iter_key(field), ".$")) {
        return true;
    }
    ITER_EACH (child, field) {
        if (has_positional_field(&child)) {
            return true;
        }
    }
    return false;
}

static bool projection_is_find_only(const bson_t *projection)
{
    DOC_EACH (field, projection) {
        if (has_positional_field(&field)) {
            return true;
        }
    }
    return doc_mentions(projection, NAMES("$elemMatch", "$slice", "$meta"));
}

static bool sort_is_dotted(const bson_t *sort)
{
    DOC_EACH (field, sort) {
        if (strchr(bson_iter_key(&field), '.')) {
            return true;
        }
    }
    return false;
}

/* The server would move a later projection ahead of the sort, where it drops the scalars from
 * an array such as [5, {b: 9}] and so changes the order by "a.b". Wrapping hides the fields. */
static void append_projection_barrier(arena_t *arena, const bson_t *sort, list_t *stages)
{
    if (sort_is_dotted(sort)) {
        list_add(stages, DOC(arena, "$replaceWith", "{", "whole", "$$ROOT", "}"));
        list_add(stages, DOC(arena, "$replaceWith", "$whole"));
    }
}

typedef struct {
    const bson_t *sort;
    int64_t needed; /* documents that the merged stream must give at most; 0 for all */
    bool scored;
    bool counted; /* only the number of documents matters */
} pushdown_t;

static void append_merge(arena_t *arena, const read_request_t *request, request_flags_t flags,
                         const pushdown_t *pushdown, list_t *stages)
{
    list_t tail = list_new(arena);
    if (pushdown->scored) { /* a branch that does not use its text score drops it */
        list_add(&tail, DOC(arena, "$set", "{", SCORE_FIELD, "{", "$meta", "textScore", "}", "}"));
    }
    if (pushdown->needed > 0 && !doc_is_empty(pushdown->sort)) {
        list_add(&tail, DOC(arena, "$sort", BCON_DOCUMENT(pushdown->sort)));
    }
    if (pushdown->needed > 0) {
        list_add(&tail, DOC(arena, "$limit", BCON_INT64(pushdown->needed)));
    }
    if (pushdown->counted) {
        list_add(&tail, DOC(arena, "$replaceWith", "{", "}"));
    }
    const union_spec_t merge = {.collections = &request->collections,
                                .tail = tail.doc,
                                .tagged = flags.tagged,
                                .in_transaction = flags.in_transaction,
                                .in_facet = flags.in_facet};
    union_append(arena, &merge, stages);
    if (pushdown->scored) {
        list_add(stages, DOC(arena, "$unset", SCORE_FIELD));
    }
}

static int64_t window_end(int64_t skip, int64_t limit)
{
    return limit > 0 && skip >= 0 && skip < INT64_MAX - limit ? skip + limit : 0;
}

static bool check_merge(const read_request_t *request, request_flags_t flags, bool scored,
                        bson_error_t *error)
{
    if (flags.hint_skips) {
        return refuse(error, "a sort or pipeline with a hint of a sparse, partial or special index",
                      &request->collections, ", or drop the hint");
    }
    if (scored && (flags.in_transaction || flags.in_facet)) {
        return refuse(error, "a text score inside a transaction or a $facet", &request->collections,
                      ", or read outside it");
    }
    return true;
}

static bool merge_find(arena_t *arena, request_flags_t flags, read_request_t *request,
                       bson_error_t *error)
{
    const bson_t *opts = request->op->opts;
    const bson_t *sort = doc_child(arena, opts, "sort");
    const pushdown_t pushdown = {sort, window_end(request->skip, request->limit),
                                 doc_mentions(sort, NAMES("$meta")), false};
    if (!check_merge(request, flags, pushdown.scored, error)) {
        return false;
    }
    bson_t *projection =
        doc_except(arena, doc_child(arena, opts, "projection"), NAMES(SOURCE_FIELD));
    if (request->strategy == READ_SORT_THEN_FETCH) {
        projection = DOC(arena, "_id", BCON_INT32(1));
        flags.tagged = true;
    }
    if (flags.tagged) {
        BSON_APPEND_INT32(projection, SOURCE_FIELD, 1);
    }
    list_t stages = list_new(arena);
    append_merge(arena, request, flags, &pushdown, &stages);
    if (!doc_is_empty(sort)) {
        list_add(&stages, DOC(arena, "$sort", BCON_DOCUMENT(sort)));
    }
    if (request->skip > 0) {
        list_add(&stages, DOC(arena, "$skip", BCON_INT64(request->skip)));
    }
    if (request->limit > 0) {
        list_add(&stages, DOC(arena, "$limit", BCON_INT64(request->limit)));
    }
    if (!bson_empty(projection)) {
        /* Next to the union, it would be copied into every branch and parsed there again. */
        if (request->limit == 0 && doc_is_empty(sort)) {
            list_add(&stages, DOC(arena, "$limit", BCON_INT64(INT64_MAX / 2)));
        }
        append_projection_barrier(arena, sort, &stages);
        list_add(&stages, DOC(arena, "$project", BCON_DOCUMENT(projection)));
    }
    bson_t *pipeline_opts = doc_except(
        arena, opts,
        NAMES("projection", "sort", "skip", "limit", "singleBatch", "batchSize", "noCursorTimeout",
              "allowPartialResults", "exhaust", "oplogReplay", "tailable", "awaitData",
              "maxAwaitTimeMS", "returnKey", "showRecordId", "min", "max"));
    /* A batch with room to spare closes the cursor, as singleBatch does. */
    const int64_t batch = doc_flag(opts, "singleBatch") ? BSON_MIN(request->limit, INT32_MAX) + 1
                                                        : doc_int(opts, "batchSize");
    if (batch > 0) {
        BSON_APPEND_INT32(pipeline_opts, "batchSize", (int32_t)BSON_MIN(batch, INT32_MAX));
    }
    request->pipeline = stages.doc;
    request->pipeline_opts = pipeline_opts;
    return true;
}

/* What a find can do on each collection but a pipeline cannot, not even to order the ids. */
static const char *unmergeable_feature(arena_t *arena, const operation_t *op)
{
    if (doc_mentions(op->filter, NAMES("$where"))) {
        return "a sort with $where";
    }
    if (!doc_is_empty(doc_child(arena, op->opts, "min")) ||
        !doc_is_empty(doc_child(arena, op->opts, "max"))) {
        return "a sort with min or max";
    }
    return doc_flag(op->opts, "returnKey") ? "a sort with returnKey" : NULL;
}

static bool make_find(arena_t *arena, request_flags_t flags, read_request_t *request,
                      bson_error_t *error)
{
    const operation_t *op = request->op;
    request->find_opts = op->opts;
    if (request->collections.names.count == 1) {
        request->strategy = READ_FIND;
        return true;
    }
    if (filter_is_near(op->filter)) {
        return refuse(error, "$near", &request->collections, ", or use $geoWithin");
    }
    read_window(op->opts, request);
    const char *unmergeable = unmergeable_feature(arena, op);
    const bool needs_find = projection_is_find_only(doc_child(arena, op->opts, "projection")) ||
                            doc_flag(op->opts, "showRecordId");
    const bool sorted = !doc_is_empty(doc_child(arena, op->opts, "sort"));
    if (!sorted && (unmergeable || needs_find || flags.in_transaction ||
                    doc_has(op->opts, "hint") || doc_flag(op->opts, "noCursorTimeout"))) {
        request->strategy = READ_CONCAT;
        request->find_opts =
            doc_except(arena, op->opts, NAMES("skip", "limit", "singleBatch", "exhaust"));
        return true;
    }
    if (unmergeable) {
        return refuse(error, unmergeable, &request->collections, ", or drop the sort");
    }
    request->strategy = needs_find ? READ_SORT_THEN_FETCH : READ_PIPELINE;
    request->find_opts =
        doc_except(arena, op->opts,
                   NAMES("sort", "skip", "limit", "singleBatch", "exhaust", "hint", "batchSize"));
    return merge_find(arena, flags, request, error);
}

/* No index has this field, so the server must read each document. */
void request_read_documents(arena_t *arena, read_request_t *request)
{
    bson_t *filter = arena_doc(arena);
    doc_append_all(filter, request->collections.filter);
    BCON_APPEND(filter, "_appshard_none", "{", "$exists", BCON_BOOL(false), "}");
    request->collections.filter = filter;
    request->may_be_index_only = false;
}

static const bson_t *stage_at(arena_t *arena, const bson_t *stages, size_t index)
{
    return doc_child(arena, stages, arena_printf(arena, "%zu", index));
}

static bool only_counts(arena_t *arena, const bson_t *stage)
{
    const bson_t *driver_count =
        DOC(arena, "$group", "{", "_id", BCON_INT32(1), "n", "{", "$sum", BCON_INT32(1), "}", "}");
    return stage && (doc_has(stage, "$count") || bson_equal(stage, driver_count));
}

/* Looks at the $sort, $skip and $limit that follow the filter, for what the branches can spare. */
static pushdown_t look_ahead(arena_t *arena, const bson_t *rest)
{
    pushdown_t pushdown = {.sort = doc_child(arena, stage_at(arena, rest, 0), "$sort")};
    size_t next = pushdown.sort ? 1 : 0;
    const int64_t skip = doc_int(stage_at(arena, rest, next), "$skip");
    next += skip > 0 ? 1 : 0;
    const int64_t limit = doc_int(stage_at(arena, rest, next), "$limit");
    next += limit > 0 ? 1 : 0;
    pushdown.needed = window_end(skip, limit);
    pushdown.counted = !pushdown.sort && only_counts(arena, stage_at(arena, rest, next));
    return pushdown;
}

static bool check_source_stage(const read_request_t *request, const bson_t *first,
                               bson_error_t *error)
{
    const char *name = doc_first_key(first);
    if (table_is_split(request->collections.table) &&
        name_in(name,
                NAMES("$geoNear", "$collStats", "$indexStats", "$planCacheStats", "$changeStream",
                      "$search", "$searchMeta", "$vectorSearch", "$listSearchIndexes"))) {
        return FAIL(error, APPSHARD_ERROR_REFUSED,
                    "%s reads one physical collection, and this table has many; use $geoWithin, "
                    "watch or the collStats command in its place",
                    name);
    }
    return true;
}

static bool make_pipeline(arena_t *arena, request_flags_t flags, read_request_t *request,
                          bson_error_t *error)
{
    const bson_t *pipeline = request->op->body;
    size_t matches;
    (void)pipeline_leading_match(arena, pipeline, &matches);
    list_t rest = list_new(arena);
    size_t position = 0;
    DOC_EACH (stage, pipeline) {
        if (position++ >= matches) {
            list_add_iter(&rest, &stage);
        }
    }
    const bool may_use_index =
        matches > 0 || name_in(doc_first_key(stage_at(arena, pipeline, 0)),
                               NAMES("$sort", "$group", "$project", "$set", "$addFields"));
    if (flags.index_covers && may_use_index && !look_ahead(arena, rest.doc).counted) {
        request_read_documents(arena, request);
    }
    pushdown_t pushdown = {0};
    if (request->collections.names.count > 1) {
        pushdown = look_ahead(arena, rest.doc);
        const bool searches = doc_mentions(request->collections.filter, NAMES("$text"));
        const bool uses_meta = doc_mentions(rest.doc, NAMES("$meta"));
        pushdown.scored = searches && uses_meta;
        if (uses_meta && !searches) {
            return refuse(error, "$meta without $text", &request->collections, ", or use a find");
        }
        if (!check_merge(request, flags, pushdown.scored, error)) {
            return false;
        }
    }
    list_t stages = list_new(arena);
    append_merge(arena, request, flags, &pushdown, &stages);
    position = 0;
    DOC_EACH (stage, rest.doc) {
        list_add_iter(&stages, &stage);
        if (position++ == 0) {
            append_projection_barrier(arena, pushdown.sort, &stages);
        }
    }
    request->strategy = READ_PIPELINE;
    request->pipeline = stages.doc;
    request->pipeline_opts = request->op->opts;
    return check_source_stage(request, stage_at(arena, pipeline, 0), error);
}

bool request_make(arena_t *arena, const operation_t *op, const collection_set_t *collections,
                  request_flags_t flags, read_request_t *request, bson_error_t *error)
{
    *request = (read_request_t){.collections = *collections, .op = op, .tagged = flags.tagged};
    if (flags.index_covers && op->kind == OP_FIND) {
        request->may_be_index_only = collections->names.count == 1 && !flags.tagged;
        if (!request->may_be_index_only) {
            request_read_documents(arena, request);
        }
    }
    return op->kind == OP_AGGREGATE ? make_pipeline(arena, flags, request, error)
                                    : make_find(arena, flags, request, error);
}

const bson_t *request_command(arena_t *arena, const read_request_t *request)
{
    const char *first = request->collections.names.items[0];
    if (!request->pipeline) {
        bson_t *find = DOC(arena, "find", BCON_UTF8(first), "filter",
                           BCON_DOCUMENT(request->collections.filter));
        bson_concat(find, request->find_opts);
        return find;
    }
    bson_t *aggregate = first[0] ? DOC(arena, "aggregate", BCON_UTF8(first))
                                 : DOC(arena, "aggregate", BCON_INT32(1));
    BSON_APPEND_ARRAY(aggregate, "pipeline", request->pipeline);
    if (request->op->kind == OP_AGGREGATE) {
        bson_concat(aggregate, request->pipeline_opts);
    } else {
        doc_append_except(aggregate, request->pipeline_opts, NAMES("batchSize"));
        const bson_t *sized = doc_has(request->pipeline_opts, "batchSize") ? request->pipeline_opts
                                                                           : request->op->opts;
        BSON_APPEND_DOCUMENT(aggregate, "cursor", doc_only(arena, sized, NAMES("batchSize")));
    }
    return aggregate;
}
