/* One pipeline reads what any of the filters matches, and a `$facet` lists the candidates of each.
 * The read comes before any statement has run. So a statement passes over a candidate that an
 * earlier statement may have changed so that it no longer matches. And a statement without
 * candidates is taken to match nothing only if no earlier one may have made a document match. */
#include "write/batch_search.h"

#include "catalog/catalog.h"
#include "layout/order.h"
#include "plan/update_effect.h"
#include "read/resolve.h"
#include "read/stream.h"
#include "write/precondition.h"
#include "write/predict.h"

/* The read stops after so many documents for each statement, however many the filters match. */
enum { DOCUMENTS_PER_STATEMENT = 50 };

typedef struct {
    const batch_plan_t *batch;
    batch_search_t *search;
    docs_t filters;         /* The distinct filters of the statements. */
    size_t *filter_of;      /* The position in `filters` for each statement. */
    int64_t max_candidates; /* The most documents that are listed for each filter. */
    int64_t max_read;     /* The most documents that the pipeline reads for all filters together. */
    const bson_t *facets; /* The answer: a list for each filter, and the count of all in `read`. */
    bool is_one_read; /* It came from one collection, so it has missed no document that moved. */
} finder_t;

/* Whether the earlier statement may change which documents the later one matches. */
static bool may_affect(const planned_statement_t *earlier, const planned_statement_t *later)
{
    return earlier->op->kind == OP_DELETE ||
           update_touches(earlier->op->body, &later->filter_fields);
}

static finder_t finder_new(arena_t *arena, const batch_plan_t *batch, batch_search_t *search)
{
    const size_t count = batch->statements.count;
    finder_t finder = {.batch = batch,
                       .search = search,
                       .max_candidates = 1,
                       .filter_of = arena_alloc(arena, count * sizeof(size_t))};
    strings_t all_fields = {0};
    VEC_EACH (i, batch->statements) {
        const planned_statement_t *statement = &batch->statements.items[i];
        size_t known = 0;
        while (known < finder.filters.count &&
               !bson_equal(finder.filters.items[known], statement->op->filter)) {
            known++;
        }
        if (known == finder.filters.count) {
            VEC_PUSH(arena, finder.filters, statement->op->filter);
        }
        finder.filter_of[i] = known;
        VEC_EACH (f, statement->filter_fields) {
            strings_add_once(arena, &all_fields, statement->filter_fields.items[f]);
        }
    }
    const planned_statement_t any = {.filter_fields = all_fields};
    VEC_EACH (i, batch->statements) {
        finder.max_candidates += may_affect(&batch->statements.items[i], &any) ? 1 : 0;
    }
    finder.max_read = finder.filters.count == 1 ? finder.max_candidates
                                                : (int64_t)count * DOCUMENTS_PER_STATEMENT;
    return finder;
}

/* ---- The read ---- */

static const bson_t *pipeline_for(call_t *call, const finder_t *finder)
{
    arena_t *arena = &call->arena;
    bson_t *projection = partition_key_projection(arena, catalog_layout(call));
    BSON_APPEND_DOCUMENT(projection, GUARD_FIELD, finder->search->guard);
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
    list_add(&stages, DOC(arena, "$match", "{", "$or", BCON_ARRAY(any.doc), "}"));
    list_add(&stages, DOC(arena, "$limit", BCON_INT64(finder->max_read)));
    list_add(&stages, DOC(arena, "$facet", BCON_DOCUMENT(facets)));
    return stages.doc;
}

static bool all_are_found_by_row(const batch_plan_t *batch, const table_t *table)
{
    VEC_EACH (i, batch->statements) {
        const planned_statement_t *statement = &batch->statements.items[i];
        if (!statement->plan.is_found_by_row || statement->search.table != table) {
            return false;
        }
    }
    return true;
}

static status_t read_candidates(call_t *call, finder_t *finder)
{
    arena_t *arena = &call->arena;
    const operation_t op = {
        .kind = OP_AGGREGATE,
        .body = pipeline_for(call, finder),
        .opts = doc_only(arena, finder->batch->request->opts, NAMES("comment", "maxTimeMS"))};
    const plan_input_t input = catalog_plan_input(call);
    read_plan_t plan;
    bson_error_t error;
    if (!read_plan_make(arena, &input, &op, &plan, &error)) {
        return status_from_error(call, &error, NULL);
    }
    if (all_are_found_by_row(finder->batch, plan.table)) {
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

static bool same_id(const bson_t *left, const bson_t *right)
{
    const bson_value_t ids[] = {doc_value(left, "_id"), doc_value(right, "_id")};
    return value_compare(&ids[0], &ids[1]) == 0;
}

/* Returns whether the next statement can take the candidate, and if so fills `choice`. */
static bool take_candidate(call_t *call, const finder_t *finder, const bson_t *doc,
                           choice_t *choice)
{
    const choices_t *earlier = &finder->search->choices;
    const planned_statement_t *statements = finder->batch->statements.items;
    const planned_statement_t *statement = &statements[earlier->count];
    const table_t *log = catalog_log(call);
    *choice = (choice_t){.doc = doc, .is_first_use = true};
    VEC_EACH (i, *earlier) {
        if (!earlier->items[i].doc || !same_id(earlier->items[i].doc, doc)) {
            continue;
        }
        /* Two changes to different fields of a key may move a document where neither alone does. */
        const bool may_add_up = statements[i].plan.may_move && statement->plan.may_move &&
                                table_partition_key(&call->arena, log).count > 1;
        if (may_add_up || may_affect(&statements[i], statement)) {
            return false;
        }
        *choice = (choice_t){.doc = earlier->items[i].doc};
    }
    return place_stored(log, doc, &choice->partition, NULL) &&
           (!statement->plan.changes_partition_key || predict_stays(call, statement->op, doc));
}

static bool surely_matches_nothing(const finder_t *finder, const bson_t *candidates)
{
    const choices_t *earlier = &finder->search->choices;
    const planned_statement_t *statements = finder->batch->statements.items;
    const planned_statement_t *statement = &statements[earlier->count];
    if (doc_int(finder->facets, "read.0.n") == finder->max_read ||
        statement->plan.upsert != UPSERT_NONE ||
        (statement->plan.confirms_miss && !finder->is_one_read)) {
        return false;
    }
    /* A delete passes over only the candidates that earlier ones have removed. */
    if (statement->op->kind == OP_DELETE) {
        return true;
    }
    VEC_EACH (i, *earlier) {
        if (earlier->items[i].doc && may_affect(&statements[i], statement)) {
            return false;
        }
    }
    return doc_is_empty(candidates);
}

/* A split log may hold an id twice. A batch knows its documents by their ids, so it ends there. */
static bool repeats_a_chosen_id(call_t *call, const finder_t *finder, const bson_t *doc)
{
    const choices_t *earlier = &finder->search->choices;
    partition_t partition;
    const bool has_place = place_stored(catalog_log(call), doc, &partition, NULL);
    VEC_EACH (i, *earlier) {
        const choice_t *chosen = &earlier->items[i];
        if (chosen->doc && same_id(chosen->doc, doc) &&
            (!has_place || partition_compare(&partition, &chosen->partition) != 0)) {
            return true;
        }
    }
    return false;
}

/* Returns whether the next statement has a choice. */
static bool choose(call_t *call, const finder_t *finder, choice_t *choice)
{
    arena_t *arena = &call->arena;
    const size_t filter = finder->filter_of[finder->search->choices.count];
    const bson_t *candidates =
        doc_child(arena, finder->facets, arena_printf(arena, "f%zu", filter));
    DOC_EACH (candidate, candidates) {
        const bson_t *doc = iter_doc(arena, &candidate);
        if (repeats_a_chosen_id(call, finder, doc)) {
            return false;
        }
        if (take_candidate(call, finder, doc, choice)) {
            return true;
        }
    }
    *choice = (choice_t){0};
    return surely_matches_nothing(finder, candidates);
}

status_t batch_search(call_t *call, const batch_plan_t *batch, batch_search_t *search)
{
    *search =
        (batch_search_t){.guard = precondition_guard(call, batch->statements.items[0].op, true)};
    finder_t finder = finder_new(&call->arena, batch, search);
    TRY(read_candidates(call, &finder));
    while (finder.facets && search->choices.count < batch->statements.count) {
        choice_t choice;
        if (!choose(call, &finder, &choice)) {
            break;
        }
        VEC_PUSH(&call->arena, search->choices, choice);
    }
    return STATUS_OK;
}
