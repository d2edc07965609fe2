#include "plan/find_request.h"

#include "base/error.h"
#include "base/path.h"
#include "plan/cover.h"
#include "plan/projection.h"
#include "plan/pushdown.h"

/* The server's first batch has this many documents, unless the call sets a size. */
enum { DEFAULT_FIRST_BATCH_SIZE = 101 };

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

static bool has_malformed_option(const bson_t *opts)
{
    DOC_EACH (option, opts) {
        if (!option_is_well_formed(&option)) {
            return true;
        }
    }
    return false;
}

/* `singleBatch` acts as one more limit. */
static void read_window(const bson_t *opts, read_request_t *request)
{
    request->skip = BSON_MAX(doc_int(opts, "skip"), 0);
    request->limit = BSON_MAX(doc_int(opts, "limit"), 0);
    if (doc_flag(opts, "singleBatch")) {
        const int64_t asked = doc_int(opts, "batchSize");
        const int64_t batch = asked > 0 ? asked : DEFAULT_FIRST_BATCH_SIZE;
        request->limit = request->limit > 0 ? BSON_MIN(request->limit, batch) : batch;
    }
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
    if (!pushdown_check_union(request, flags, pushdown.scored, error)) {
        return false;
    }
    /* The finds that follow must know which collection each id came from. */
    if (request->strategy == READ_SORT_THEN_FIND) {
        flags.tagged = true;
    }
    list_t stages = list_new(arena);
    pushdown_append_union(arena, request, flags, &pushdown, &stages);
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
    if (flags.sized) {
        list_add(&stages,
                 DOC(arena, "$set", "{", SENT_SIZE_FIELD, "{", "$bsonSize", "$$ROOT", "}", "}"));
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

/* A sorted find in parts adds SORT_FIELDS_FIELD to each document before the projection. A
 * projection that reads the whole document would see that field. */
static bool projects_whole_document(const bson_t *projection)
{
    if (!projection) {
        return false;
    }
    const uint8_t *bytes = bson_get_data(projection);
    return memmem(bytes, projection->len, "$$ROOT", sizeof "$$ROOT") ||
           memmem(bytes, projection->len, "$$CURRENT", sizeof "$$CURRENT");
}

bool find_request_make(arena_t *arena, request_flags_t flags, read_request_t *request,
                       bson_error_t *error)
{
    const operation_t *op = request->op;
    request->find_opts = op->opts;
    if (request->collections.names.count == 1 && !flags.is_single_batch &&
        !flags.with_sort_fields && !flags.sized) {
        request->strategy = READ_FIND;
        return true;
    }
    if (filter_is_near(op->filter)) {
        return read_request_refuse(error, "$near", &request->collections, ", or use $geoWithin");
    }
    request->malformed = has_malformed_option(op->opts);
    read_window(op->opts, request);
    const char *find_only = find_only_sort_feature(arena, op);
    const bson_t *projection = doc_child(arena, op->opts, "projection");
    const bool output_needs_find =
        projection_is_find_only(projection) || doc_flag(op->opts, "showRecordId");
    const bson_t *sort = doc_child(arena, op->opts, "sort");
    const bool sorted = !doc_is_empty(sort);
    const bool prefers_finds = find_only || output_needs_find ||
                               (flags.in_transaction && !flags.is_small) ||
                               doc_has(op->opts, "hint") || doc_flag(op->opts, "noCursorTimeout");
    if (flags.sized && (find_only || output_needs_find)) {
        return FAIL(error, APPSHARD_ERROR_REFUSED,
                    "a write with $where cannot be checked for decrypted values; make it through a "
                    "client without automatic decryption");
    }
    if (!sorted && prefers_finds && !flags.sized) {
        request->strategy = READ_CONCAT;
        request->find_opts =
            doc_except(arena, op->opts, NAMES("skip", "limit", "singleBatch", "exhaust"));
        return true;
    }
    if (find_only) {
        return read_request_refuse(error, find_only, &request->collections, ", or drop the sort");
    }
    const bool suits_parts = !output_needs_find && !(sorted && projects_whole_document(projection));
    if (suits_parts && read_request_choose_parts(arena, flags, sort, request)) {
        return true;
    }
    request->strategy = output_needs_find ? READ_SORT_THEN_FIND : READ_PIPELINE;
    bson_t *find_opts =
        doc_except(arena, op->opts,
                   NAMES("sort", "skip", "limit", "singleBatch", "exhaust", "hint", "batchSize"));
    /* A find of one document needs no sort, unless it projects the sort's key. */
    if (doc_mentions(projection, NAMES("$meta"))) {
        doc_append_only(find_opts, op->opts, NAMES("sort"));
    }
    request->find_opts = find_opts;
    return make_find_pipeline(arena, flags, request, error);
}
