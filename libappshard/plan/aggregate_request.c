#include "plan/aggregate_request.h"

#include "base/error.h"
#include "layout/number.h"
#include "plan/cover.h"
#include "plan/filter.h"
#include "plan/pushdown.h"
#include "plan/stages.h"

static pushdown_t pipeline_pushdown(arena_t *arena, const bson_t *rest)
{
    const leading_window_t window = pipeline_leading_window(arena, rest);
    return (pushdown_t){
        .sort = window.sort,
        .needed = window_end(window.skip, window.limit),
        .counted = !window.sort &&
                   stage_only_counts(arena, pipeline_stage_at(arena, rest, window.stages))};
}

/* Returns the stage's count, or 0 if it has none or one that the server would reject. */
static int64_t stage_count(const bson_t *stage, const char *name)
{
    const bson_value_t value = doc_value(stage, name);
    int64_t count = 0;
    if (!value_is_number(&value) || !number_as_integer(&value, &count)) {
        return 0;
    }
    return BSON_MAX(count, 0);
}

/* Sets the request's window, if the stages do nothing but count the documents in it. */
static bool read_count_window(arena_t *arena, const bson_t *rest, read_request_t *request)
{
    const uint32_t count = bson_count_keys(rest);
    const bson_t *first = pipeline_stage_at(arena, rest, 0);
    const int64_t skip = stage_count(first, "$skip");
    const int64_t limit = stage_count(pipeline_stage_at(arena, rest, skip > 0 ? 1 : 0), "$limit");
    if (!pipeline_pushdown(arena, rest).counted || count != 1U + (skip > 0) + (limit > 0)) {
        return false;
    }
    /* Only the server can reject a bad name for the count. */
    const bson_t *last = pipeline_stage_at(arena, rest, count - 1);
    const char *name = doc_has(last, "$count") ? doc_string(last, "$count") : "n";
    if (!is_accumulator_name(name)) {
        return false;
    }
    request->skip = skip;
    request->limit = limit;
    return true;
}

/* Makes it a request in parts if it only counts, and has too many collections for one union.
 * Returns whether it did. */
static bool choose_count_in_parts(arena_t *arena, request_flags_t flags, const bson_t *rest,
                                  read_request_t *request)
{
    if (!needs_parts(&request->collections, 0)) {
        return false;
    }
    if (!read_count_window(arena, rest, request)) {
        return false;
    }
    return read_request_choose_parts(arena, flags, NULL, request);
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

/* Works out and checks the pushdown of a pipeline that reads several collections. */
static bool plan_pushdown(arena_t *arena, read_request_t *request, request_flags_t flags,
                          const bson_t *rest, pushdown_t *pushdown, bson_error_t *error)
{
    const bool searches = doc_mentions(request->collections.filter, NAMES("$text"));
    const bool uses_meta = doc_mentions(rest, NAMES("$meta"));
    if (uses_meta && !searches) {
        return read_request_refuse(error, "$meta without $text", &request->collections,
                                   ", or use a find");
    }
    *pushdown = pipeline_pushdown(arena, rest);
    pushdown->scored = uses_meta;
    /* In a transaction or a `$facet`, each branch is read into an array of limited size, and the
     * server does not drop the unused fields by itself. */
    if ((flags.in_transaction || flags.in_facet) && !pushdown->counted) {
        pushdown->stages = pipeline_early_projection(arena, rest);
    }
    if (!flags.in_facet && !flags.in_transaction && !uses_meta) {
        request->groups = group_split(arena, &request->collections, rest);
    }
    if (request->groups.branch) {
        *pushdown = (pushdown_t){.stages = request->groups.branch};
    }
    return pushdown_check_union(request, flags, pushdown->scored, error);
}

/* The union applies the collection set's filter, so it replaces the leading `$match` stages. */
bool aggregate_request_make(arena_t *arena, request_flags_t flags, read_request_t *request,
                            bson_error_t *error)
{
    const bson_t *pipeline = request->op->body;
    const bson_t *first_stage = pipeline_stage_at(arena, pipeline, 0);
    size_t matches;
    (void)pipeline_leading_match(arena, pipeline, &matches);
    const bson_t *rest = pipeline_stages_after(arena, pipeline, matches);
    /* An answer from an index alone has null for a missing field. Only a count and some groups are
     * safe from that. */
    const bool may_use_index =
        matches > 0 || name_in(doc_first_key(first_stage),
                               NAMES("$sort", "$group", "$project", "$set", "$addFields"));
    if (flags.may_have_covering_index && may_use_index && !pipeline_pushdown(arena, rest).counted &&
        !group_ignores_nulls(arena, pipeline_stage_at(arena, rest, 0))) {
        read_request_avoid_index_only(arena, request);
    }
    if (choose_count_in_parts(arena, flags, rest, request)) {
        return true;
    }
    pushdown_t pushdown = {0};
    if (request->collections.names.count > 1 &&
        !plan_pushdown(arena, request, flags, rest, &pushdown, error)) {
        return false;
    }
    list_t stages = list_new(arena);
    pushdown_append_union(arena, request, flags, &pushdown, &stages);
    DOC_EACH (stage, request->groups.branch ? request->groups.finish : rest) {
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
