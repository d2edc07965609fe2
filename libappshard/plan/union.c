#include "plan/union.h"

#include "plan/condition.h"

/* A pipeline holds as few as 200 stages, so branches nest in groups. */
enum { GROUP_SIZE = 64, FILTER_BUDGET_BYTES = 6 << 20, SHARES_BUDGET_BYTES = 15 << 20 };

typedef struct {
    arena_t *arena;
    const union_spec_t *merge;
    const bson_t **filters; /* for each collection; NULL when the filter is applied once, after */
} builder_t;

typedef struct {
    const condition_t *list; /* NULL where the filter has none */
    const bson_t *rest;
} key_list_t;

/* Takes an `$in` on the key out of the filter, or out of an `$and` in it. */
static key_list_t take_key_list(arena_t *arena, const collection_set_t *collections,
                                const bson_t *filter)
{
    const char *key = collections->table->key.items[0];
    const bson_t *clause = doc_only(arena, filter, NAMES(key));
    bson_iter_t field = doc_iter(clause);
    if (bson_iter_next(&field)) {
        const conjunction_t all = conjunction_of(arena, clause, collections->collated);
        const bool alone = bson_count_keys(clause) == 1 && all.conditions.count == 1 &&
                           all.conditions.items[0].kind == CONDITION_IN &&
                           bson_count_keys(iter_doc(arena, &field)) == 1;
        return (key_list_t){alone ? all.conditions.items : NULL,
                            doc_except(arena, filter, NAMES(key))};
    }
    key_list_t found = {0};
    if (bson_count_keys(doc_only(arena, filter, NAMES("$and"))) != 1 ||
        doc_value(filter, "$and").value_type != BSON_TYPE_ARRAY) {
        return found;
    }
    list_t parts = list_new(arena);
    DOC_EACH (part, doc_child(arena, filter, "$and")) {
        const bool was_found = found.list != NULL;
        found = was_found ? found : take_key_list(arena, collections, iter_doc(arena, &part));
        if (found.list && !was_found) {
            list_add(&parts, found.rest);
        } else {
            list_add_iter(&parts, &part);
        }
    }
    bson_t *rest = doc_except(arena, filter, NAMES("$and"));
    BSON_APPEND_ARRAY(rest, "$and", parts.doc);
    return (key_list_t){found.list, rest};
}

/* Gives each bucket only its own part of an `$in`, so that the command grows with the list and
 * not with the list times the buckets. */
static void share_out(arena_t *arena, const collection_set_t *collections, key_list_t found,
                      const bson_t **filters)
{
    const condition_t *list = found.list;
    list_t *shares = arena_alloc(arena, table_bucket_count(collections->table) * sizeof *shares);
    VEC_EACH (i, collections->partitions) {
        list_t *share = &shares[collections->partitions.items[i].bucket];
        *share = share->doc ? *share : list_new(arena);
    }
    assignment_t key = {.path = list->path};
    const assignments_t assignments = {&key, 1, 1};
    for (uint32_t position = 0; condition_next_point(list, &position, &key.value);) {
        partition_t partition;
        if (place_new(collections->table, NULL, &assignments, &partition, NULL) &&
            shares[partition.bucket].doc) {
            list_add_value(&shares[partition.bucket], &key.value);
        }
    }
    size_t bytes = 0;
    for (size_t i = 0; i < collections->partitions.count && bytes <= SHARES_BUDGET_BYTES; i++) {
        bson_t *filter = DOC(arena, BCON_UTF8(list->path), "{", "$in",
                             BCON_ARRAY(shares[collections->partitions.items[i].bucket].doc), "}");
        bson_concat(filter, found.rest);
        filters[i] = filter;
        bytes += filter->len;
    }
}

static const bson_t **branch_filters(arena_t *arena, const collection_set_t *collections)
{
    const bson_t **filters = arena_alloc(arena, collections->names.count * sizeof(const bson_t *));
    VEC_EACH (i, collections->names) {
        filters[i] = collections->filter;
    }
    const key_list_t found = collections->partitions.count > 0 && collections->table->key.count == 1
                                 ? take_key_list(arena, collections, collections->filter)
                                 : (key_list_t){0};
    if (found.list) {
        share_out(arena, collections, found, filters);
    }
    size_t bytes = 0;
    VEC_EACH (i, collections->names) {
        bytes += filters[i] ? filters[i]->len : 0;
    }
    /* The server copies a filter that follows the union into each branch, so shares get more room.
     */
    return bytes <= (found.list ? SHARES_BUDGET_BYTES : FILTER_BUDGET_BYTES) ? filters : NULL;
}

static void append_branch(const builder_t *builder, size_t index, list_t *stages)
{
    const union_spec_t *merge = builder->merge;
    if (builder->filters && !doc_is_empty(builder->filters[index])) {
        list_add(stages, DOC(builder->arena, "$match", BCON_DOCUMENT(builder->filters[index])));
    }
    if (builder->filters) {
        list_add_all(stages, merge->tail);
    }
    if (merge->tagged) {
        list_add(stages, DOC(builder->arena, "$set", "{", SOURCE_FIELD, "{", "$literal",
                             BCON_UTF8(merge->collections->names.items[index]), "}", "}"));
    }
}

static size_t group_span(size_t count)
{
    size_t span = 1;
    while (span * GROUP_SIZE < count) {
        span *= GROUP_SIZE;
    }
    return span;
}

static void append_union(const builder_t *builder, size_t first, size_t end, list_t *stages)
{
    if (end - first == 1) {
        append_branch(builder, first, stages);
        return;
    }
    const size_t span = group_span(end - first);
    append_union(builder, first, first + span, stages);
    for (size_t start = first + span; start < end; start += span) {
        const arena_t mark = *builder->arena;
        list_t group = list_new(builder->arena);
        append_union(builder, start, BSON_MIN(start + span, end), &group);
        list_add(stages, DOC(builder->arena, "$unionWith", "{", "coll",
                             BCON_UTF8(builder->merge->collections->names.items[start]), "pipeline",
                             BCON_ARRAY(group.doc), "}"));
        arena_rewind(builder->arena, &mark);
    }
}

void append_dummy_document(arena_t *arena, list_t *stages)
{
    list_add(stages, DOC(arena, "$limit", BCON_INT32(1)));
    list_add(stages, DOC(arena, "$facet", "{", "seed", "[", "{", "$count", "n", "}", "]", "}"));
}

/* One seed document looks up each collection, and the arrays are spilled out again. */
static void append_lookups(const builder_t *builder, size_t first, size_t end, list_t *stages)
{
    arena_t *arena = builder->arena;
    const union_spec_t *merge = builder->merge;
    const size_t span = group_span(end - first);
    list_t arrays = list_new(arena);
    if (merge->in_facet) {
        list_add(stages, DOC(arena, "$limit", BCON_INT32(1)));
    } else {
        append_dummy_document(arena, stages);
    }
    if (merge->local_field) {
        list_add(stages, DOC(arena, "$replaceWith", "{", "outer", "$$" OUTER_VARIABLE, "}"));
    }
    for (size_t start = first; start < end; start += span) {
        list_t inner = list_new(arena);
        const char *as = arena_printf(arena, "$from%zu", start);
        bson_t *lookup =
            DOC(arena, "from",
                BCON_UTF8(span > 1 && merge->in_facet ? LAYOUTS_COLLECTION
                                                      : merge->collections->names.items[start]),
                "as", BCON_UTF8(as + 1));
        if (span > 1) {
            append_lookups(builder, start, BSON_MIN(start + span, end), &inner);
        } else {
            append_branch(builder, start, &inner);
        }
        if (span == 1 && merge->local_field) {
            BCON_APPEND(lookup, "localField",
                        BCON_UTF8(arena_printf(arena, "outer.%s", merge->local_field)),
                        "foreignField", BCON_UTF8(merge->foreign_field));
        }
        BSON_APPEND_ARRAY(lookup, "pipeline", inner.doc);
        list_add(stages, DOC(arena, "$lookup", BCON_DOCUMENT(lookup)));
        list_add_string(&arrays, as);
    }
    list_add(stages, DOC(arena, "$replaceWith", "{", "all", "{", "$concatArrays",
                         BCON_ARRAY(arrays.doc), "}", "}"));
    list_add(stages, DOC(arena, "$unwind", "$all"));
    list_add(stages, DOC(arena, "$replaceWith", "$all"));
}

/* In a $facet the seed is any layout record: where there are documents, there is one. */
const char *union_start(const collection_set_t *collections, bool in_facet)
{
    return in_facet && collections->names.count > 1 ? LAYOUTS_COLLECTION
                                                    : collections->names.items[0];
}

void union_append(arena_t *arena, const union_spec_t *merge, list_t *stages)
{
    const collection_set_t *collections = merge->collections;
    const builder_t builder = {arena, merge, branch_filters(arena, collections)};
    if (merge->local_field ||
        ((merge->in_transaction || merge->in_facet) && collections->names.count > 1)) {
        append_lookups(&builder, 0, collections->names.count, stages);
    } else {
        append_union(&builder, 0, collections->names.count, stages);
    }
    if (!builder.filters) {
        list_add(stages, DOC(arena, "$match", BCON_DOCUMENT(collections->filter)));
        list_add_all(stages, merge->tail);
    }
}
