/* One pipeline reads what any of the filters matches, and a `$facet` lists the candidates of each.
 * The read comes before any statement has run. So a statement passes over a candidate that an
 * earlier statement may have changed so that it no longer matches. And a statement without
 * candidates is taken to match nothing only if no earlier one may have made a document match. */
#include "write/group_search.h"

#include "catalog/catalog.h"
#include "layout/order.h"
#include "plan/filter.h"
#include "plan/update_effect.h"
#include "read/resolve.h"
#include "read/stream.h"
#include "write/guard.h"

/* The read stops after so many documents for each statement, however many the filters match. */
enum { DOCUMENTS_PER_STATEMENT = 50 };

/* What the choices need to know of one statement. */
typedef struct {
    const modification_t *modification;
    size_t filter;           /* The position of its filter among the distinct ones. */
    strings_t filter_fields; /* The top-level fields that the filter reads. */
    /* The filter's first equality, which has no path unless its value can be compared here. */
    assignment_t pin;
    bool keeps_pin; /* Whatever the statement writes has that value afterwards. */
} member_t;

typedef struct {
    VEC(member_t) members;
    changes_t *changes;
    list_t *missed_filters;
    docs_t filters;
    const bson_t *guard;
    int64_t max_candidates; /* The most documents that are listed for each filter. */
    int64_t max_read;     /* The most documents that the pipeline reads for all filters together. */
    const bson_t *facets; /* The answer: a list for each filter, and the count of all in `read`. */
    bool is_one_read; /* It came from one collection, so it has missed no document that moved. */
} finder_t;

/* Whether the statement may change which documents a filter on these fields matches. */
static bool may_affect(const member_t *member, const strings_t *fields)
{
    const operation_t *op = member->modification->op;
    return op->kind == OP_DELETE || update_touches(op->body, fields);
}

static void find_pin(call_t *call, member_t *member)
{
    const operation_t *op = member->modification->op;
    const assignments_t seed = upsert_seed(&call->arena, op->filter);
    if (op->kind == OP_DELETE || seed.count == 0 || member->modification->search.collated ||
        !value_is_orderable(&seed.items[0].value) || strchr(seed.items[0].path, '.')) {
        return;
    }
    member->pin = seed.items[0];
    assignments_t assigned = {0};
    member->keeps_pin = update_assignments(&call->arena, op->body,
                                           &(strings_t){&member->pin.path, 1, 1}, true, &assigned);
    VEC_EACH (i, assigned) {
        member->keeps_pin &= strcmp(assigned.items[i].path, member->pin.path) == 0 &&
                             value_compare(&assigned.items[i].value, &member->pin.value) == 0;
    }
}

static void add_members(call_t *call, finder_t *finder, const modification_t *statements,
                        size_t count)
{
    arena_t *arena = &call->arena;
    strings_t all_fields = {0};
    for (size_t i = 0; i < count; i++) {
        member_t member = {.modification = &statements[i]};
        const bson_t *filter = statements[i].op->filter;
        while (member.filter < finder->filters.count &&
               !bson_equal(finder->filters.items[member.filter], filter)) {
            member.filter++;
        }
        if (member.filter == finder->filters.count) {
            VEC_PUSH(arena, finder->filters, filter);
        }
        (void)filter_add_fields(arena, filter, &member.filter_fields);
        (void)filter_add_fields(arena, filter, &all_fields);
        find_pin(call, &member);
        VEC_PUSH(arena, finder->members, member);
    }
    finder->max_candidates = 1;
    VEC_EACH (i, finder->members) {
        finder->max_candidates += may_affect(&finder->members.items[i], &all_fields) ? 1 : 0;
    }
    finder->max_read = finder->filters.count == 1 ? finder->max_candidates
                                                  : (int64_t)count * DOCUMENTS_PER_STATEMENT;
}

/* ---- The read ---- */

static const bson_t *pipeline_for(call_t *call, const finder_t *finder)
{
    arena_t *arena = &call->arena;
    bson_t *projection = partition_key_projection(arena, catalog_layout(call));
    BSON_APPEND_DOCUMENT(projection, GUARD_FIELD, finder->guard);
    list_t any = list_new(arena);
    bson_t *facets = DOC(arena, "read", "[", "{", "$count", "n", "}", "]");
    VEC_EACH (i, finder->filters) {
        list_add(&any, finder->filters.items[i]);
        BCON_APPEND(facets, BCON_UTF8(arena_printf(arena, "f%zu", i)), "[", "{", "$match",
                    BCON_DOCUMENT(finder->filters.items[i]), "}", "{", "$limit",
                    BCON_INT64(finder->max_candidates), "}", "{", "$project",
                    BCON_DOCUMENT(projection), "}", "]");
    }
    list_t stages = list_new(arena);
    list_add(&stages, DOC(arena, "$match", BCON_DOCUMENT(filter_any_of(arena, any.doc))));
    list_add(&stages, DOC(arena, "$limit", BCON_INT64(finder->max_read)));
    list_add(&stages, DOC(arena, "$facet", BCON_DOCUMENT(facets)));
    return stages.doc;
}

static bool all_are_found_by_row(const finder_t *finder, const table_t *table)
{
    VEC_EACH (i, finder->members) {
        const modification_t *statement = finder->members.items[i].modification;
        if (!statement->plan.is_found_by_row || statement->search.table != table) {
            return false;
        }
    }
    return true;
}

static status_t read_candidates(call_t *call, finder_t *finder, const bson_t *command_opts)
{
    arena_t *arena = &call->arena;
    const operation_t op = {.kind = OP_AGGREGATE,
                            .body = pipeline_for(call, finder),
                            .opts = doc_only(arena, command_opts, NAMES("comment", "maxTimeMS"))};
    const plan_input_t input = catalog_plan_input(call);
    read_plan_t plan;
    bson_error_t error;
    if (!read_plan_make(arena, &input, &op, &plan, &error)) {
        return status_from_error(call, &error, NULL);
    }
    if (all_are_found_by_row(finder, plan.table)) {
        plan.access = ACCESS_COVERED;
    }
    collection_set_t collections;
    TRY(resolve_collections(call, &op, &plan, &collections));
    if (collections.names.count > MAX_COLLECTIONS_IN_ONE_PART) {
        return STATUS_OK;
    }
    finder->is_one_read = plan.access != ACCESS_FETCH && collections.names.count == 1;
    read_request_t request;
    TRY(route_request(call, &op, &collections, REQUEST_PLAIN, &request));
    stream_t *stream = stream_open(call, &request, NULL);
    TRY(stream_next(stream, &finder->facets));
    finder->facets = arena_copy(arena, finder->facets);
    stream_close(stream);
    return STATUS_OK;
}

/* ---- The choices ---- */

typedef enum { CANDIDATE_TAKEN, CANDIDATE_PASSED_OVER, CANDIDATE_ENDS_GROUP } verdict_t;

static bool has_same_id(const change_t *change, const bson_t *doc)
{
    if (change->kind != CHANGE_FOUND) {
        return false;
    }
    const bson_value_t ids[] = {doc_value(change->docs.items[0], "_id"), doc_value(doc, "_id")};
    return value_compare(&ids[0], &ids[1]) == 0;
}

/* The unit sees only what the last of two changes leaves. Two changes to different fields of a key
 * may move a document where neither alone does, and a unique value in between would go unchecked.
 */
static bool changes_may_add_up(call_t *call, const change_t *earlier, const change_t *later)
{
    const write_effects_t *first = &earlier->modification->plan.effects;
    const write_effects_t *second = &later->modification->plan.effects;
    return earlier->may_move ||
           (first->may_move && second->may_move &&
            table_partition_key(&call->arena, catalog_log(call)).count > 1) ||
           (call->catalog->unique.has_row_constraints && second->changed_tables != 0);
}

static verdict_t judge_candidate(call_t *call, const finder_t *finder, const member_t *member,
                                 const bson_t *doc, change_t *change)
{
    const modification_t *modification = member->modification;
    partition_t partition;
    if (!place_stored(catalog_log(call), doc, &partition, NULL)) {
        return CANDIDATE_ENDS_GROUP;
    }
    *change = (change_t){.kind = CHANGE_FOUND,
                         .modification = modification,
                         .destination = destination_of(call, catalog_log(call), partition),
                         .guard = finder->guard};
    VEC_EACH (i, finder->changes->list) {
        const change_t *earlier = &finder->changes->list.items[i];
        if (!has_same_id(earlier, doc)) {
            continue;
        }
        /* A split log may hold an id twice, and a group knows its documents by their ids. */
        if (partition_compare(&partition, &earlier->destination.partition) != 0) {
            return CANDIDATE_ENDS_GROUP;
        }
        if (may_affect(&finder->members.items[i], &member->filter_fields)) {
            return CANDIDATE_PASSED_OVER;
        }
        if (changes_may_add_up(call, earlier, change)) {
            return CANDIDATE_ENDS_GROUP;
        }
        doc = earlier->docs.items[0];
        change->guard = NULL;
    }
    VEC_PUSH(&call->arena, change->docs, doc);
    const landing_t landing = modification->plan.effects.changes_partition_key
                                  ? predict_landing(call, modification->op, doc)
                                  : LANDS_IN_PLACE;
    change->may_move = landing == LANDS_ELSEWHERE;
    /* Documents move after all changes, which a unique index of the log would see out of order. */
    const bool can_land = landing == LANDS_IN_PLACE ||
                          (change->may_move && !call->catalog->unique.has_log_constraints);
    return can_land ? CANDIDATE_TAKEN : CANDIDATE_ENDS_GROUP;
}

/* Whether the change at that position may have made a document match the member's filter. */
static bool may_have_made_match(const finder_t *finder, size_t position, const member_t *member)
{
    const member_t *earlier = &finder->members.items[position];
    const bool is_pinned_apart = earlier->keeps_pin && member->pin.path &&
                                 strcmp(earlier->pin.path, member->pin.path) == 0 &&
                                 value_compare(&earlier->pin.value, &member->pin.value) != 0;
    switch (finder->changes->list.items[position].kind) {
    case CHANGE_UPSERT:
        return !is_pinned_apart;
    case CHANGE_FOUND:
        return member->modification->op->kind == OP_UPDATE &&
               may_affect(earlier, &member->filter_fields) &&
               !(is_pinned_apart && member->filter_fields.count == 1);
    default:
        return false;
    }
}

/* Whether the statement matches nothing, unless another writer has come between. */
static bool matches_nothing(const finder_t *finder, const member_t *member, bool has_candidates)
{
    const modification_t *modification = member->modification;
    /* A delete passes over only the candidates that earlier ones remove. The unit cannot confirm
     * such a miss, since it would find those. */
    const bool are_candidates_gone = modification->op->kind == OP_DELETE &&
                                     (finder->is_one_read || !modification->plan.confirms_miss);
    if (doc_int(finder->facets, "read.0.n") == finder->max_read ||
        (has_candidates && !are_candidates_gone)) {
        return false;
    }
    VEC_EACH (i, finder->changes->list) {
        if (may_have_made_match(finder, i, member)) {
            return false;
        }
    }
    return true;
}

static bool choose_for_miss(call_t *call, const finder_t *finder, const member_t *member,
                            change_t *change)
{
    const modification_t *modification = member->modification;
    const table_t *log = catalog_log(call);
    const bool upserts = modification->plan.upsert.strategy != UPSERT_NONE;
    *change =
        (change_t){.kind = upserts ? CHANGE_UPSERT : CHANGE_NONE, .modification = modification};
    if (!upserts) {
        /* Any collection can validate the statement, and one that is written anyway costs least. */
        change->destination = finder->changes->list.count > 0
                                  ? finder->changes->list.items[0].destination
                                  : destination_of(call, log, first_partition(log));
    } else if (predict_upsert_is_local(call, modification->op) &&
               !predict_upsert(call, modification, &change->prediction)) {
        change->destination = destination_of(call, log, change->prediction.partition);
    } else {
        return false;
    }
    /* The collections of a split log would each take one of two upserts that bring the same id. */
    for (size_t i = 0; upserts && i < finder->changes->list.count; i++) {
        const change_t *earlier = &finder->changes->list.items[i];
        if (earlier->kind == CHANGE_UPSERT && !change->prediction.id_is_generated &&
            (modification->search.collated ||
             value_compare(&earlier->prediction.id, &change->prediction.id) == 0)) {
            return false;
        }
    }
    if (upserts || (modification->plan.confirms_miss && !finder->is_one_read)) {
        list_add(finder->missed_filters, modification->op->filter);
    }
    return true;
}

/* Returns whether the statement has a change. */
static bool choose(call_t *call, const finder_t *finder, const member_t *member, change_t *change)
{
    arena_t *arena = &call->arena;
    const bson_t *candidates =
        doc_child(arena, finder->facets, arena_printf(arena, "f%zu", member->filter));
    DOC_EACH (candidate, candidates) {
        const verdict_t verdict =
            judge_candidate(call, finder, member, iter_doc(arena, &candidate), change);
        if (verdict != CANDIDATE_PASSED_OVER) {
            return verdict == CANDIDATE_TAKEN;
        }
    }
    return matches_nothing(finder, member, !doc_is_empty(candidates)) &&
           choose_for_miss(call, finder, member, change);
}

status_t group_search(call_t *call, const modification_t *statements, size_t count,
                      changes_t *changes, list_t *missed_filters)
{
    finder_t finder = {.changes = changes,
                       .missed_filters = missed_filters,
                       .guard = guard_expression(call, statements[0].op, true)};
    add_members(call, &finder, statements, count);
    TRY(read_candidates(call, &finder, statements[0].command_opts));
    change_t change;
    while (finder.facets && changes->list.count < count &&
           choose(call, &finder, &finder.members.items[changes->list.count], &change)) {
        changes_add(call, changes, change);
    }
    return STATUS_OK;
}
