#include "plan/make_request.h"

#include "plan/aggregate_request.h"
#include "plan/find_request.h"
#include "plan/projection.h"
#include "plan/stages.h"

/* An index holds null for a missing field. Returns whether such a null would reach the result
 * unchanged, where the reader can see it and ask again. */
static bool nulls_would_show(arena_t *arena, const read_request_t *request, request_flags_t flags)
{
    const bson_t *opts = request->op->opts;
    if (flags.is_single_batch) {
        return projection_for_branches(arena, opts) != NULL;
    }
    return request->collections.names.count == 1 && !flags.tagged && !flags.sized &&
           projection_only_selects(doc_child(arena, opts, "projection"));
}

bool read_request_make(arena_t *arena, const operation_t *op, const collection_set_t *collections,
                       request_flags_t flags, read_request_t *request, bson_error_t *error)
{
    *request = (read_request_t){
        .collections = *collections, .op = op, .tagged = flags.tagged, .sized = flags.sized};
    if (flags.may_have_covering_index && op->kind == OP_FIND) {
        request->may_be_index_only = nulls_would_show(arena, request, flags);
        if (!request->may_be_index_only) {
            read_request_avoid_index_only(arena, request);
        }
    }
    if (op->kind == OP_AGGREGATE) {
        return aggregate_request_make(arena, flags, request, error);
    }
    return find_request_make(arena, flags, request, error);
}

bool read_request_for_part(arena_t *arena, const read_request_t *whole, size_t index,
                           int64_t needed, read_request_t *part, bson_error_t *error)
{
    operation_t *op = operation_copy(arena, whole->op);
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
