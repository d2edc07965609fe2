#include "plan/pushdown.h"

#define SCORE_FIELD "_appshard_score"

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
void append_projection_barrier(arena_t *arena, const bson_t *sort, list_t *stages)
{
    if (sort_is_dotted(sort)) {
        list_add(stages, DOC(arena, "$replaceWith", "{", "whole", "$$ROOT", "}"));
        list_add(stages, DOC(arena, "$replaceWith", "$whole"));
    }
}

void pushdown_append_union(arena_t *arena, read_request_t *request, request_flags_t flags,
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
    list_add_all(&tail, pushdown->stages);
    union_spec_t spec = {.collections = &request->collections,
                         .tail = tail.doc,
                         .tagged = flags.tagged,
                         .in_transaction = flags.in_transaction,
                         .in_facet = flags.in_facet};
    const int direction =
        window_time_direction(&request->collections, pushdown->sort, pushdown->needed);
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

bool pushdown_check_union(const read_request_t *request, request_flags_t flags, bool scored,
                          bson_error_t *error)
{
    if (flags.hint_may_omit_documents) {
        return read_request_refuse(
            error, "a sort or pipeline with a hint of a sparse, partial or special index",
            &request->collections, ", or drop the hint");
    }
    if (scored && (flags.in_transaction || flags.in_facet)) {
        return read_request_refuse(error, "a text score inside a transaction or a $facet",
                                   &request->collections, ", or read outside it");
    }
    return true;
}
