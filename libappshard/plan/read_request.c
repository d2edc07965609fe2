/* Chooses a read's strategy, and builds what it sends.
 *
 * A find on several collections normally becomes one aggregate: a union of the collections, and
 * then the find's sort, skip, limit and projection as stages. A find that uses something which a
 * pipeline lacks is answered by finds on the single collections instead. */
#include "plan/read_request.h"

#include "base/error.h"
#include "base/path.h"
#include "plan/cover.h"
#include "plan/filter.h"
#include "plan/projection.h"

#define SCORE_FIELD "_appshard_score"

/* The server's first batch has this many documents, unless the call sets a size. */
enum { DEFAULT_FIRST_BATCH_SIZE = 101 };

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

/* Over several collections these options are translated or dropped, so the server would not get to
 * refuse a bad value. */
static bool option_is_well_formed(const bson_iter_t *option)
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

/* The window is the part of the results that the skip and the limit leave. `singleBatch` acts as
 * one more limit. */
static void read_window(const bson_t *opts, read_request_t *request)
{
    DOC_EACH (option, opts) {
        request->malformed = request->malformed || !option_is_well_formed(&option);
    }
    request->skip = BSON_MAX(doc_int(opts, "skip"), 0);
    request->limit = BSON_MAX(doc_int(opts, "limit"), 0);
    if (doc_flag(opts, "singleBatch")) {
        const int64_t asked = doc_int(opts, "batchSize");
        const int64_t batch = asked > 0 ? asked : DEFAULT_FIRST_BATCH_SIZE;
        request->limit = request->limit > 0 ? BSON_MIN(request->limit, batch) : batch;
    }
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

/* The server would move a later projection ahead of the sort. There it drops the scalars from an
 * array such as [5, {b: 9}], and so changes the order by "a.b". Wrapping each document and
 * unwrapping it again hides the fields from the optimiser. */
static void append_projection_barrier(arena_t *arena, const bson_t *sort, list_t *stages)
{
    if (sort_is_dotted(sort)) {
        list_add(stages, DOC(arena, "$replaceWith", "{", "whole", "$$ROOT", "}"));
        list_add(stages, DOC(arena, "$replaceWith", "$whole"));
    }
}

/* What each branch of the union can do early, so that it passes on less. */
typedef struct {
    const bson_t *sort;
    int64_t needed; /* Only this many documents of the sorted union are used. With 0, all are. */
    bool scored;    /* A later stage uses the text score. */
    const bson_t *projection; /* All that later stages read, where an index may hold that. */
    bool counted;             /* Only the number of documents matters, and not their fields. */
} pushdown_t;

static int window_direction(const collection_set_t *collections, const bson_t *sort, int64_t needed)
{
    return needed > 0 ? time_direction(collections, sort) : 0;
}

static void append_union_stages(arena_t *arena, read_request_t *request, request_flags_t flags,
                                const pushdown_t *pushdown, list_t *stages)
{
    list_t tail = list_new(arena);
    /* The server drops the text score of a branch that does not use it, so each branch copies it
     * into a field. The field is removed after the union. */
    if (pushdown->scored) {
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
    if (pushdown->projection) {
        list_add(&tail, DOC(arena, "$project", BCON_DOCUMENT(pushdown->projection)));
    }
    union_spec_t spec = {.collections = &request->collections,
                         .tail = tail.doc,
                         .tagged = flags.tagged,
                         .in_transaction = flags.in_transaction,
                         .in_facet = flags.in_facet};
    const int direction = window_direction(&request->collections, pushdown->sort, pushdown->needed);
    if (direction != 0) {
        request->collections = collections_by_time(arena, &request->collections, direction);
        spec.ordered = count_whole_periods(&request->collections);
        spec.enough = pushdown->needed;
    }
    union_append(arena, &spec, stages);
    if (pushdown->scored) {
        list_add(stages, DOC(arena, "$unset", SCORE_FIELD));
    }
}

/* Returns how many documents the window needs, or 0 for all of them. */
static int64_t window_end(int64_t skip, int64_t limit)
{
    return limit > 0 && skip >= 0 && skip < INT64_MAX - limit ? skip + limit : 0;
}

int64_t read_request_needed(const read_request_t *request)
{
    return window_end(request->skip, request->limit);
}

static bool check_union(const read_request_t *request, request_flags_t flags, bool scored,
                        bson_error_t *error)
{
    if (flags.hint_may_omit_documents) {
        return refuse(error, "a sort or pipeline with a hint of a sparse, partial or special index",
                      &request->collections, ", or drop the hint");
    }
    if (scored && (flags.in_transaction || flags.in_facet)) {
        return refuse(error, "a text score inside a transaction or a $facet", &request->collections,
                      ", or read outside it");
    }
    return true;
}

static const bson_t *find_projection(arena_t *arena, const read_request_t *request,
                                     request_flags_t flags)
{
    bson_t *projection;
    if (request->strategy == READ_SORT_THEN_FIND) {
        projection = DOC(arena, "_id", BCON_INT32(1));
    } else {
        projection = doc_except(arena, doc_child(arena, request->op->opts, "projection"),
                                NAMES(SOURCE_FIELD));
    }
    if (flags.tagged) {
        BSON_APPEND_INT32(projection, SOURCE_FIELD, 1);
    }
    if (flags.with_sort_fields && projection_lists_what_it_keeps(projection)) {
        BSON_APPEND_INT32(projection, SORT_FIELDS_FIELD, 1);
    }
    return projection;
}

/* Returns a find's options without those that became stages, or that an aggregate does not take. */
static const bson_t *find_pipeline_options(arena_t *arena, const read_request_t *request)
{
    const bson_t *opts = request->op->opts;
    bson_t *pipeline_opts = doc_except(
        arena, opts,
        NAMES("projection", "sort", "skip", "limit", "singleBatch", "batchSize", "noCursorTimeout",
              "allowPartialResults", "exhaust", "oplogReplay", "tailable", "awaitData",
              "maxAwaitTimeMS", "returnKey", "showRecordId", "min", "max"));
    int64_t batch = doc_int(opts, "batchSize");
    if (doc_flag(opts, "singleBatch")) {
        /* An aggregate has no such option, but the server also closes a cursor whose first batch
         * has room to spare. */
        batch = BSON_MIN(request->limit, INT32_MAX) + 1;
    }
    if (batch > 0) {
        BSON_APPEND_INT32(pipeline_opts, "batchSize", (int32_t)BSON_MIN(batch, INT32_MAX));
    }
    return pipeline_opts;
}

static const bson_t *sort_fields_stage(arena_t *arena, const bson_t *sort)
{
    bson_t *fields = arena_doc(arena);
    DOC_EACH (key, sort) {
        const char *root = path_root(arena, bson_iter_key(&key));
        if (!bson_has_field(fields, root)) {
            BSON_APPEND_UTF8(fields, root, arena_printf(arena, "$%s", root));
        }
    }
    return DOC(arena, "$set", "{", SORT_FIELDS_FIELD, BCON_DOCUMENT(fields), "}");
}

static bool make_find_pipeline(arena_t *arena, request_flags_t flags, read_request_t *request,
                               bson_error_t *error)
{
    const bson_t *sort = doc_child(arena, request->op->opts, "sort");
    pushdown_t pushdown = {.sort = sort,
                           .needed = read_request_needed(request),
                           .scored = doc_mentions(sort, NAMES("$meta"))};
    if (request->may_be_index_only) {
        pushdown.projection = projection_for_branches(arena, request->op->opts);
    }
    if (!check_union(request, flags, pushdown.scored, error)) {
        return false;
    }
    /* The fetch must know which collection each id came from. */
    if (request->strategy == READ_SORT_THEN_FIND) {
        flags.tagged = true;
    }
    list_t stages = list_new(arena);
    append_union_stages(arena, request, flags, &pushdown, &stages);
    if (!doc_is_empty(sort)) {
        list_add(&stages, DOC(arena, "$sort", BCON_DOCUMENT(sort)));
    }
    if (request->skip > 0) {
        list_add(&stages, DOC(arena, "$skip", BCON_INT64(request->skip)));
    }
    if (request->limit > 0) {
        list_add(&stages, DOC(arena, "$limit", BCON_INT64(request->limit)));
    }
    if (flags.with_sort_fields) {
        list_add(&stages, sort_fields_stage(arena, sort));
    }
    const bson_t *projection = find_projection(arena, request, flags);
    const bool is_projected = pushdown.projection && doc_is_empty(sort);
    if (!bson_empty(projection) && !is_projected) {
        /* The server copies a projection that directly follows the union into every branch, and
         * parses it there again. A limit that is never reached keeps the two apart. */
        if (request->limit == 0 && doc_is_empty(sort)) {
            list_add(&stages, DOC(arena, "$limit", BCON_INT64(INT64_MAX / 2)));
        }
        append_projection_barrier(arena, sort, &stages);
        list_add(&stages, DOC(arena, "$project", BCON_DOCUMENT(projection)));
    }
    request->pipeline = stages.doc;
    request->pipeline_opts = find_pipeline_options(arena, request);
    return true;
}

/* A find can use these features on each collection, but a pipeline cannot, not even to order the
 * ids. Returns the words that refuse a sort with one of them, or NULL if the call has none. */
static const char *find_only_sort_feature(arena_t *arena, const operation_t *op)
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

/* Returns whether the read goes in parts. `sort` is NULL for a count. */
static bool choose_parts(arena_t *arena, request_flags_t flags, const bson_t *sort,
                         read_request_t *request)
{
    const int direction =
        window_direction(&request->collections, sort, read_request_needed(request));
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
    request->part_flags.index_may_cover = false;
    return true;
}

static bool make_find(arena_t *arena, request_flags_t flags, read_request_t *request,
                      bson_error_t *error)
{
    const operation_t *op = request->op;
    request->find_opts = op->opts;
    if (request->collections.names.count == 1 && !flags.is_single_batch &&
        !flags.with_sort_fields) {
        request->strategy = READ_FIND;
        return true;
    }
    if (filter_is_near(op->filter)) {
        return refuse(error, "$near", &request->collections, ", or use $geoWithin");
    }
    read_window(op->opts, request);
    const char *find_only = find_only_sort_feature(arena, op);
    const bool output_needs_find =
        projection_is_find_only(doc_child(arena, op->opts, "projection")) ||
        doc_flag(op->opts, "showRecordId");
    const bool sorted = !doc_is_empty(doc_child(arena, op->opts, "sort"));
    const bool prefers_finds = find_only || output_needs_find || flags.in_transaction ||
                               doc_has(op->opts, "hint") || doc_flag(op->opts, "noCursorTimeout");
    if (!sorted && prefers_finds) {
        request->strategy = READ_CONCAT;
        request->find_opts =
            doc_except(arena, op->opts, NAMES("skip", "limit", "singleBatch", "exhaust"));
        return true;
    }
    if (find_only) {
        return refuse(error, find_only, &request->collections, ", or drop the sort");
    }
    if (!output_needs_find &&
        choose_parts(arena, flags, doc_child(arena, op->opts, "sort"), request)) {
        return true;
    }
    request->strategy = output_needs_find ? READ_SORT_THEN_FIND : READ_PIPELINE;
    request->find_opts =
        doc_except(arena, op->opts,
                   NAMES("sort", "skip", "limit", "singleBatch", "exhaust", "hint", "batchSize"));
    return make_find_pipeline(arena, flags, request, error);
}

/* No document and no index has the field `_appshard_none`. A condition on it changes no answer, but
 * the server must read each document to check it. */
void read_request_avoid_index_only(arena_t *arena, read_request_t *request)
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

static const bson_t *drivers_count_stage(arena_t *arena)
{
    return DOC(arena, "$group", "{", "_id", BCON_INT32(1), "n", "{", "$sum", BCON_INT32(1), "}",
               "}");
}

/* Whether the stage is a `$count`, or the `$group` with which the driver counts documents. */
static bool only_counts(arena_t *arena, const bson_t *stage)
{
    return stage && (doc_has(stage, "$count") || bson_equal(stage, drivers_count_stage(arena)));
}

bool pipeline_is_drivers_count(arena_t *arena, const bson_t *pipeline)
{
    size_t matches;
    (void)pipeline_leading_match(arena, pipeline, &matches);
    const bson_t *stage = stage_at(arena, pipeline, matches);
    return stage && bson_count_keys(pipeline) == matches + 1 &&
           bson_equal(stage, drivers_count_stage(arena));
}

/* Reads the `$sort`, `$skip` and `$limit` that may follow the leading `$match`, in that order. */
static pushdown_t pipeline_pushdown(arena_t *arena, const bson_t *rest)
{
    pushdown_t pushdown = {.sort = doc_child(arena, stage_at(arena, rest, 0), "$sort")};
    size_t next = pushdown.sort ? 1 : 0;
    const int64_t skip = doc_int(stage_at(arena, rest, next), "$skip");
    if (skip > 0) {
        next++;
    }
    const int64_t limit = doc_int(stage_at(arena, rest, next), "$limit");
    if (limit > 0) {
        next++;
    }
    pushdown.needed = window_end(skip, limit);
    pushdown.counted = !pushdown.sort && only_counts(arena, stage_at(arena, rest, next));
    return pushdown;
}

/* Sets the request's window, if the stages do nothing but count the documents in it. */
static bool read_count_window(arena_t *arena, const bson_t *rest, read_request_t *request)
{
    const uint32_t count = bson_count_keys(rest);
    const bson_t *first = stage_at(arena, rest, 0);
    const int64_t skip = BSON_MAX(doc_int(first, "$skip"), 0);
    const int64_t limit = BSON_MAX(doc_int(stage_at(arena, rest, skip > 0 ? 1 : 0), "$limit"), 0);
    if (!pipeline_pushdown(arena, rest).counted || count != 1U + (skip > 0) + (limit > 0)) {
        return false;
    }
    /* Only the server can reject a bad name for the count. */
    const bson_t *last = stage_at(arena, rest, count - 1);
    const char *name = doc_has(last, "$count") ? doc_string(last, "$count") : "n";
    if (!name || name[0] == '\0' || strpbrk(name, "$.") || strcmp(name, "_id") == 0) {
        return false;
    }
    request->skip = skip;
    request->limit = limit;
    return true;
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
    const char *name = doc_string(stage_at(arena, stages, bson_count_keys(stages) - 1), "$count");
    bson_t *result = name ? arena_doc(arena) : DOC(arena, "_id", BCON_INT32(1));
    doc_append_count(result, name ? name : "n", count);
    return result;
}

static bool check_source_stage(const read_request_t *request, const bson_t *first,
                               bson_error_t *error)
{
    const char *name = doc_first_key(first);
    if (table_is_partitioned(request->collections.table) &&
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

static const bson_t *stages_after(arena_t *arena, const bson_t *pipeline, size_t skipped)
{
    list_t rest = list_new(arena);
    size_t position = 0;
    DOC_EACH (stage, pipeline) {
        if (position >= skipped) {
            list_add_iter(&rest, &stage);
        }
        position++;
    }
    return rest.doc;
}

/* Works out and checks the pushdown of a pipeline that reads several collections. */
static bool plan_pushdown(arena_t *arena, const read_request_t *request, request_flags_t flags,
                          const bson_t *rest, pushdown_t *pushdown, bson_error_t *error)
{
    const bool searches = doc_mentions(request->collections.filter, NAMES("$text"));
    const bool uses_meta = doc_mentions(rest, NAMES("$meta"));
    if (uses_meta && !searches) {
        return refuse(error, "$meta without $text", &request->collections, ", or use a find");
    }
    *pushdown = pipeline_pushdown(arena, rest);
    pushdown->scored = uses_meta;
    return check_union(request, flags, pushdown->scored, error);
}

/* The union applies the collection set's filter, so it replaces the leading `$match` stages. */
static bool make_aggregate(arena_t *arena, request_flags_t flags, read_request_t *request,
                           bson_error_t *error)
{
    const bson_t *pipeline = request->op->body;
    const bson_t *first_stage = stage_at(arena, pipeline, 0);
    size_t matches;
    (void)pipeline_leading_match(arena, pipeline, &matches);
    const bson_t *rest = stages_after(arena, pipeline, matches);
    /* An answer from an index alone has null for a missing field. Only a count is safe from
     * that. */
    const bool may_use_index =
        matches > 0 || name_in(doc_first_key(first_stage),
                               NAMES("$sort", "$group", "$project", "$set", "$addFields"));
    if (flags.index_may_cover && may_use_index && !pipeline_pushdown(arena, rest).counted) {
        read_request_avoid_index_only(arena, request);
    }
    if (needs_parts(&request->collections, 0) && read_count_window(arena, rest, request) &&
        choose_parts(arena, flags, NULL, request)) {
        return true;
    }
    pushdown_t pushdown = {0};
    if (request->collections.names.count > 1 &&
        !plan_pushdown(arena, request, flags, rest, &pushdown, error)) {
        return false;
    }
    list_t stages = list_new(arena);
    append_union_stages(arena, request, flags, &pushdown, &stages);
    DOC_EACH (stage, rest) {
        list_add_iter(&stages, &stage);
        /* The pushdown's sort, if there is one, is the first of these stages. */
        if (iter_is(&stage, "0")) {
            append_projection_barrier(arena, pushdown.sort, &stages);
        }
    }
    request->strategy = READ_PIPELINE;
    request->pipeline = stages.doc;
    request->pipeline_opts = request->op->opts;
    return check_source_stage(request, first_stage, error);
}

bool read_request_make(arena_t *arena, const operation_t *op, const collection_set_t *collections,
                       request_flags_t flags, read_request_t *request, bson_error_t *error)
{
    *request = (read_request_t){.collections = *collections, .op = op, .tagged = flags.tagged};
    if (flags.index_may_cover && op->kind == OP_FIND) {
        request->may_be_index_only = flags.is_single_batch
                                         ? projection_for_branches(arena, op->opts) != NULL
                                         : collections->names.count == 1 && !flags.tagged;
        if (!request->may_be_index_only) {
            read_request_avoid_index_only(arena, request);
        }
    }
    if (op->kind == OP_AGGREGATE) {
        return make_aggregate(arena, flags, request, error);
    }
    return make_find(arena, flags, request, error);
}

bool read_request_for_part(arena_t *arena, const read_request_t *whole, size_t index,
                           int64_t needed, read_request_t *part, bson_error_t *error)
{
    operation_t *op = arena_alloc(arena, sizeof *op);
    *op = *whole->op;
    bson_t *opts = doc_except(arena, op->opts, NAMES("skip", "limit", "singleBatch", "cursor"));
    op->opts = opts;
    if (op->kind == OP_AGGREGATE) {
        list_t stages = list_new(arena);
        if (needed > 0) {
            list_add(&stages, DOC(arena, "$limit", BCON_INT64(needed)));
        }
        list_add(&stages, drivers_count_stage(arena));
        op->body = stages.doc;
    } else if (needed > 0) {
        BSON_APPEND_INT64(opts, "limit", needed);
    }
    return read_request_make(arena, op, &whole->parts.items[index], whole->part_flags, part, error);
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
        const bson_t *sized = doc_has(request->pipeline_opts, "batchSize") ? request->pipeline_opts
                                                                           : request->op->opts;
        BSON_APPEND_DOCUMENT(aggregate, "cursor", doc_only(arena, sized, NAMES("batchSize")));
    }
    return aggregate;
}
