/* Each collection is one branch, which applies the filter and the tail.
 *
 * Normally the pipeline runs on the first collection, and adds each other one with `$unionWith`.
 * Where the server refuses that stage, and for a small join, one dummy document runs a `$lookup`
 * into each collection instead, and the resulting arrays are unwound. The server limits
 * such an array to 100 MB. */
#include "plan/union.h"

#include "plan/condition.h"

/* A server may allow as few as 50 stages in a pipeline, so branches nest in groups. */
enum { MAX_BRANCHES_PER_GROUP = 32 };

/* A command holds 16 MB, so the filters of all branches together are limited. Past the limit, the
 * filter is sent once, after the union. The server then copies the whole of it into each branch,
 * which costs much more than a split `$in` does, so those filters get more room. */
enum { MAX_COPIED_FILTER_BYTES = 6 << 20, MAX_SPLIT_FILTER_BYTES = 15 << 20 };

typedef struct {
    arena_t *arena;
    const union_spec_t *spec;
    /* One filter for each collection, or NULL where the filter is applied once, after the union. */
    const bson_t **filters;
} builder_t;

/* A filter, split into an `$in` on the table's key and all the rest. */
typedef struct {
    const condition_t *list; /* It is NULL where the filter has no such `$in`. */
    const bson_t *rest;
} key_list_t;

/* Returns the condition of a clause that is exactly {key: {$in: [points]}}, or else NULL. */
static const condition_t *sole_in_condition(arena_t *arena, const bson_t *clause, bool collated)
{
    const conjunction_t conjunction = conjunction_of(arena, clause, collated);
    if (conjunction.conditions.count != 1 || conjunction.conditions.items[0].kind != CONDITION_IN) {
        return NULL;
    }
    bson_iter_t field = doc_iter(clause);
    if (bson_count_keys(clause) != 1 || !bson_iter_next(&field)) {
        return NULL;
    }
    return bson_count_keys(iter_doc(arena, &field)) == 1 ? &conjunction.conditions.items[0] : NULL;
}

/* Takes an `$in` on the key out of the filter, or the first such out of an `$and` in it. */
static key_list_t take_key_list(arena_t *arena, const collection_set_t *collections,
                                const bson_t *filter)
{
    const char *key = collections->table->key.items[0];
    const bson_t *clause = doc_only(arena, filter, NAMES(key));
    if (!bson_empty(clause)) {
        return (key_list_t){.list = sole_in_condition(arena, clause, collections->collated),
                            .rest = doc_except(arena, filter, NAMES(key))};
    }
    if (bson_count_keys(doc_only(arena, filter, NAMES("$and"))) != 1 ||
        doc_value(filter, "$and").value_type != BSON_TYPE_ARRAY) {
        return (key_list_t){0};
    }
    const condition_t *list = NULL;
    list_t parts = list_new(arena);
    DOC_EACH (part, doc_child(arena, filter, "$and")) {
        key_list_t in_part = {0};
        if (!list) {
            in_part = take_key_list(arena, collections, iter_doc(arena, &part));
        }
        if (in_part.list) {
            list = in_part.list;
            list_add(&parts, in_part.rest);
        } else {
            list_add_iter(&parts, &part);
        }
    }
    bson_t *rest = doc_except(arena, filter, NAMES("$and"));
    BSON_APPEND_ARRAY(rest, "$and", parts.doc);
    return (key_list_t){.list = list, .rest = rest};
}

/* Gives each bucket only its own share of an `$in`, so that the command grows with the list and not
 * with the list times the buckets. It stops once the filters are over their limit. */
static void split_key_list(arena_t *arena, const collection_set_t *collections, key_list_t found,
                           const bson_t **filters)
{
    const condition_t *list = found.list;
    list_t *shares = arena_alloc(arena, table_bucket_count(collections->table) * sizeof *shares);
    VEC_EACH (i, collections->partitions) {
        list_t *share = &shares[collections->partitions.items[i].bucket];
        if (!share->doc) {
            *share = list_new(arena);
        }
    }
    assignment_t key = {.path = list->path};
    const assignments_t assignments = {&key, 1, 1};
    for (uint32_t position = 0; condition_next_point(list, &position, &key.value);) {
        partition_t partition;
        const bool placed = place_new(collections->table, NULL, &assignments, &partition, NULL);
        if (placed && shares[partition.bucket].doc) {
            list_add_value(&shares[partition.bucket], &key.value);
        }
    }
    size_t bytes = 0;
    for (size_t i = 0; i < collections->partitions.count && bytes <= MAX_SPLIT_FILTER_BYTES; i++) {
        bson_t *filter = DOC(arena, BCON_UTF8(list->path), "{", "$in",
                             BCON_ARRAY(shares[collections->partitions.items[i].bucket].doc), "}");
        bson_concat(filter, found.rest);
        filters[i] = filter;
        bytes += filter->len;
    }
}

/* Returns a filter for each collection, or NULL if together they would be too large. */
static const bson_t **branch_filters(arena_t *arena, const collection_set_t *collections)
{
    const bson_t **filters = arena_alloc(arena, collections->names.count * sizeof(const bson_t *));
    VEC_EACH (i, collections->names) {
        filters[i] = collections->filter;
    }
    key_list_t found = {0};
    if (collections->partitions.count > 0 && collections->table->key.count == 1) {
        found = take_key_list(arena, collections, collections->filter);
    }
    if (found.list) {
        split_key_list(arena, collections, found, filters);
    }
    size_t bytes = 0;
    VEC_EACH (i, collections->names) {
        bytes += filters[i] ? filters[i]->len : 0;
    }
    const size_t max_bytes = found.list ? MAX_SPLIT_FILTER_BYTES : MAX_COPIED_FILTER_BYTES;
    return bytes <= max_bytes ? filters : NULL;
}

static void append_branch(const builder_t *builder, size_t index, list_t *stages)
{
    const union_spec_t *spec = builder->spec;
    if (builder->filters && !doc_is_empty(builder->filters[index])) {
        list_add(stages, DOC(builder->arena, "$match", BCON_DOCUMENT(builder->filters[index])));
    }
    if (builder->filters) {
        list_add_all(stages, spec->tail);
    }
    if (spec->tagged) {
        list_add(stages, DOC(builder->arena, "$set", "{", SOURCE_FIELD, "{", "$literal",
                             BCON_UTF8(spec->collections->names.items[index]), "}", "}"));
    }
}

/* Returns how many of `count` collections each branch of a group must stand for. */
static size_t group_span(size_t count)
{
    size_t span = 1;
    while (span * MAX_BRANCHES_PER_GROUP < count) {
        span *= MAX_BRANCHES_PER_GROUP;
    }
    return span;
}

/* A `$facet` yields one document whatever its input, and the limit keeps that input small. */
void append_dummy_document(arena_t *arena, list_t *stages)
{
    list_add(stages, DOC(arena, "$limit", BCON_INT32(1)));
    list_add(stages, DOC(arena, "$facet", "{", "seed", "[", "{", "$count", "n", "}", "]", "}"));
}

/* Appends stages that yield the one document from which the lookups run. */
static void append_lookup_source(const builder_t *builder, list_t *stages)
{
    arena_t *arena = builder->arena;
    if (builder->spec->in_facet) {
        list_add(stages, DOC(arena, "$limit", BCON_INT32(1)));
    } else {
        append_dummy_document(arena, stages);
    }
    if (builder->spec->local_field) {
        list_add(stages, DOC(arena, "$replaceWith", "{", "outer", "$$" OUTER_VARIABLE, "}"));
    }
}

/* Returns the `$lookup` that reads one collection's branch into the field `as`. */
static const bson_t *branch_lookup(const builder_t *builder, size_t index, const char *as)
{
    arena_t *arena = builder->arena;
    const union_spec_t *spec = builder->spec;
    bson_t *lookup =
        DOC(arena, "from", BCON_UTF8(spec->collections->names.items[index]), "as", BCON_UTF8(as));
    if (spec->local_field) {
        BCON_APPEND(lookup, "localField",
                    BCON_UTF8(arena_printf(arena, "outer.%s", spec->local_field)), "foreignField",
                    BCON_UTF8(spec->foreign_field));
    }
    list_t branch = list_new(arena);
    append_branch(builder, index, &branch);
    BSON_APPEND_ARRAY(lookup, "pipeline", branch.doc);
    return DOC(arena, "$lookup", BCON_DOCUMENT(lookup));
}

/* The server builds no array for a `$lookup` that is unwound at once. */
static void append_joined_branch(const builder_t *builder, size_t index, list_t *stages)
{
    append_lookup_source(builder, stages);
    list_add(stages, branch_lookup(builder, index, "match"));
    list_add(stages, DOC(builder->arena, "$unwind", "$match"));
    list_add(stages, DOC(builder->arena, "$replaceWith", "$match"));
}

/* Appends the union of the collections from `first` up to, but not including, `end`. */
static void append_union(const builder_t *builder, size_t first, size_t end, list_t *stages)
{
    if (builder->spec->local_field) {
        append_joined_branch(builder, first, stages);
    } else {
        append_branch(builder, first, stages);
    }
    const size_t span = group_span(end - first - 1);
    for (size_t start = first + 1; start < end; start += span) {
        const arena_t mark = *builder->arena;
        list_t group = list_new(builder->arena);
        append_union(builder, start, BSON_MIN(start + span, end), &group);
        list_add(stages, DOC(builder->arena, "$unionWith", "{", "coll",
                             BCON_UTF8(builder->spec->collections->names.items[start]), "pipeline",
                             BCON_ARRAY(group.doc), "}"));
        arena_rewind(builder->arena, &mark);
    }
}

static void append_ordered_union(const builder_t *builder, list_t *stages)
{
    arena_t *arena = builder->arena;
    const union_spec_t *spec = builder->spec;
    const strings_t *names = &spec->collections->names;
    append_union(builder, 0, spec->ordered, stages);
    list_add(stages, DOC(arena, "$limit", BCON_INT64(spec->enough)));
    if (spec->ordered == names->count) {
        return;
    }
    list_t rest = list_new(arena);
    append_union(builder, spec->ordered, names->count, &rest);
    list_add(stages, DOC(arena, "$unionWith", "{", "coll", BCON_UTF8(names->items[spec->ordered]),
                         "pipeline", BCON_ARRAY(rest.doc), "}"));
}

/* Does what append_union() does, with a `$lookup` for each branch. */
static void append_lookups(const builder_t *builder, size_t first, size_t end, list_t *stages)
{
    arena_t *arena = builder->arena;
    const union_spec_t *spec = builder->spec;
    const size_t span = group_span(end - first);
    list_t arrays = list_new(arena);
    append_lookup_source(builder, stages);
    for (size_t start = first; start < end; start += span) {
        const char *array_path = arena_printf(arena, "$from%zu", start);
        if (span > 1) {
            list_t group = list_new(arena);
            append_lookups(builder, start, BSON_MIN(start + span, end), &group);
            /* A nested group needs a source document too; see union_start(). */
            const char *from =
                spec->in_facet ? LAYOUTS_COLLECTION : spec->collections->names.items[start];
            list_add(stages,
                     DOC(arena, "$lookup", "{", "from", BCON_UTF8(from), "as",
                         BCON_UTF8(array_path + 1), "pipeline", BCON_ARRAY(group.doc), "}"));
        } else {
            list_add(stages, branch_lookup(builder, start, array_path + 1));
        }
        list_add_string(&arrays, array_path);
    }
    list_add(stages, DOC(arena, "$replaceWith", "{", "all", "{", "$concatArrays",
                         BCON_ARRAY(arrays.doc), "}", "}"));
    list_add(stages, DOC(arena, "$unwind", "$all"));
    list_add(stages, DOC(arena, "$replaceWith", "$all"));
}

/* The dummy document needs a `$facet`, and the server refuses one inside another. There the lookups
 * run from any record of the layouts collection instead: a logical collection that has documents
 * has a record. */
const char *union_start(const collection_set_t *collections, bool in_facet)
{
    return in_facet && collections->names.count > 1 ? LAYOUTS_COLLECTION
                                                    : collections->names.items[0];
}

void union_append(arena_t *arena, const union_spec_t *spec, list_t *stages)
{
    const collection_set_t *collections = spec->collections;
    const builder_t builder = {arena, spec, branch_filters(arena, collections)};
    const bool union_is_refused = spec->in_transaction || spec->in_facet;
    const bool is_small_join = spec->local_field && !spec->joins_many;
    if (is_small_join || (union_is_refused && collections->names.count > 1)) {
        append_lookups(&builder, 0, collections->names.count, stages);
    } else if (spec->ordered > 1 && builder.filters) {
        append_ordered_union(&builder, stages);
    } else {
        append_union(&builder, 0, collections->names.count, stages);
    }
    if (!builder.filters) {
        list_add(stages, DOC(arena, "$match", BCON_DOCUMENT(collections->filter)));
        list_add_all(stages, spec->tail);
    }
}
