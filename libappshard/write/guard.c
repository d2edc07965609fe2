#include "write/guard.h"

#include "catalog/catalog.h"
#include "layout/names.h"
#include "plan/cover.h"
#include "plan/projection.h"
#include "plan/update_effect.h"

/* The server limits the length of a regular expression. */
enum { MAX_REGEX_TEXT_BYTES = 4096 };
/* A search gives the partition keys beside the guard, and both must fit in one document. */
enum { MAX_GUARD_VALUE_BYTES = 64 << 10 };

/* With the partition keys in it, an equal guard proves where the document's rows are. With the sort
 * fields in it, an equal guard proves that the document has kept its place in the order. The values
 * alone are not enough, since a collation can equate different strings. Their hash alone is not
 * enough, since it drops the fraction of a number, but it must do for values that are very large.
 */
const bson_t *guard_expression(call_t *call, const operation_t *op, bool with_partition_keys)
{
    arena_t *arena = &call->arena;
    strings_t paths = {0};
    if (with_partition_keys) {
        paths = layout_partition_keys(arena, catalog_layout(call));
    }
    DOC_EACH (field, doc_child(arena, op->opts, "sort")) {
        const char *path = bson_iter_key(&field);
        if (path[0] != '\0' && !strpbrk(path, "$.")) {
            strings_add_once(arena, &paths, path);
        }
    }
    bson_t *fields = DOC(arena, "id", "$_id");
    VEC_EACH (i, paths) {
        BSON_APPEND_UTF8(fields, arena_printf(arena, "f%zu", i),
                         arena_printf(arena, "$%s", paths.items[i]));
    }
    const bson_t *is_small = DOC(arena, "$lte", "[", "{", "$bsonSize", "$$fields", "}",
                                 BCON_INT32(MAX_GUARD_VALUE_BYTES), "]");
    return DOC(arena, "$let", "{", "vars", "{", "fields", BCON_DOCUMENT(fields), "}", "in", "[",
               "{", "$toHashedIndexKey", "$$fields", "}", "{", "$cond", "[",
               BCON_DOCUMENT(is_small), "$$fields", BCON_NULL, "]", "}", "]", "}");
}

/* mongos routes a write to one document only if the filter has exactly one equality on `_id`. This
 * tells whether the call is on a cluster and the filter has one already. */
static bool has_id_for_mongos(call_t *call, const bson_t *filter)
{
    if (catalog_deployment(call) != DEPLOYMENT_CLUSTER) {
        return false;
    }
    const assignments_t seed = upsert_seed(&call->arena, filter);
    VEC_EACH (i, seed) {
        if (strcmp(seed.items[i].path, "_id") == 0) {
            return true;
        }
    }
    return false;
}

/* The caller may fix `_id` in a form that mongos does not route by, such as an `$in` of one value.
 * The precondition brings an equality of its own, so on a cluster the caller's is left out. */
static const bson_t *callers_filter(call_t *call, const operation_t *op)
{
    if (has_id_for_mongos(call, doc_only(&call->arena, op->filter, NAMES("_id")))) {
        return doc_except(&call->arena, op->filter, NAMES("_id"));
    }
    return op->filter;
}

/* A filter that matches at random has chosen the documents already, and must not get a second
 * chance to drop them. */
static const bson_t *and_still_matching(call_t *call, const operation_t *op, const bson_t *filter)
{
    if (filter_is_random(op->filter)) {
        return filter;
    }
    return filter_and(&call->arena, callers_filter(call, op), filter);
}

/* Adds a condition that the field has the value, or is missing for a value of no type. Unlike
 * `$eq`, a regular expression ignores the collation. */
static void add_exact_condition(arena_t *arena, const char *path, bson_value_t value,
                                list_t *conditions)
{
    bson_t *condition = arena_doc(arena);
    if (value.value_type == BSON_TYPE_EOD) {
        BSON_APPEND_BOOL(condition, "$exists", false);
    } else if (value.value_type == BSON_TYPE_NULL || value.value_type == BSON_TYPE_UNDEFINED) {
        BSON_APPEND_INT32(condition, "$type", (int32_t)value.value_type);
    } else {
        BSON_APPEND_VALUE(condition, "$eq", &value);
    }
    const bool is_short_text = value.value_type == BSON_TYPE_UTF8 &&
                               value.value.v_utf8.len <= MAX_REGEX_TEXT_BYTES &&
                               strlen(value.value.v_utf8.str) == value.value.v_utf8.len;
    if (is_short_text) {
        BSON_APPEND_UTF8(
            condition, "$regex",
            arena_printf(arena, "\\A%s\\z", regex_escape(arena, value.value.v_utf8.str)));
    }
    list_add(conditions, DOC(arena, BCON_UTF8(path), BCON_DOCUMENT(condition)));
}

/* The server refuses `$expr` beside a positional projection, so this spells the guard of one
 * document as conditions. It leaves out arrays, on which a condition would choose the projected
 * element. */
static void append_guard_as_conditions(arena_t *arena, const bson_t *guard, const bson_t *doc,
                                       bool is_collated, bson_t *filter)
{
    const bson_t *values = doc_child(arena, doc, GUARD_FIELD ".1");
    list_t conditions = list_new(arena);
    DOC_EACH (field, doc_child(arena, guard, "$let.vars.fields")) {
        const bson_value_t value = doc_value(values, bson_iter_key(&field));
        /* The filter has the id already, but a collation can make that match another text. */
        const bool is_implied =
            iter_is(&field, "id") && (!is_collated || value.value_type != BSON_TYPE_UTF8);
        if (values && !is_implied && value.value_type != BSON_TYPE_ARRAY) {
            add_exact_condition(arena, iter_string(&field) + 1, value, &conditions);
        }
    }
    if (conditions.count > 0) {
        BSON_APPEND_ARRAY(filter, "$and", conditions.doc);
    }
}

/* A guard of the id alone says no more than a condition on the ids, unless a collation applies. */
static bool is_implied_by_ids(const operation_t *op, const bson_t *guard, const bson_t *filter)
{
    return !doc_has(guard, "$let.vars.fields.f0") && doc_has(filter, "_id") &&
           !doc_has_collation(op->opts);
}

const bson_t *guard_unchanged(call_t *call, const operation_t *op, const bson_t *guard,
                              const docs_t *found)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    list_t guards = list_new(arena);
    VEC_EACH (i, *found) {
        list_add_field(&ids, found->items[i], "_id");
        list_add_field(&guards, found->items[i], GUARD_FIELD);
    }
    bson_t *filter;
    if (!filter_is_random(op->filter) && has_id_for_mongos(call, callers_filter(call, op))) {
        /* The id is deeper in the caller's filter, and a second one would stop mongos. */
        filter = arena_doc(arena);
    } else if (found->count == 1) {
        filter = doc_only(arena, found->items[0], NAMES("_id"));
    } else {
        filter = DOC(arena, "_id", "{", "$in", BCON_ARRAY(ids.doc), "}");
    }
    if (guard && projection_is_positional(doc_child(arena, op->opts, "fields"))) {
        append_guard_as_conditions(arena, guard, found->items[0], doc_has_collation(op->opts),
                                   filter);
    } else if (guard && !is_implied_by_ids(op, guard, filter)) {
        BCON_APPEND(filter, "$expr", "{", "$in", "[", BCON_DOCUMENT(guard), "{", "$literal",
                    BCON_ARRAY(guards.doc), "}", "]", "}");
    }
    return and_still_matching(call, op, filter);
}

/* No id can be a regular expression, so asking for one matches nothing. An empty `$in` would match
 * nothing too, but the server would simplify the whole filter to false, and an upsert would lose
 * the equalities that it starts from.
 *
 * mongos simplifies in the same way. If the caller's own filter can never be true, mongos would
 * lose the id that it routes by, so on a cluster only an upsert keeps that filter. */
const bson_t *guard_none(call_t *call, const operation_t *op, const bson_value_t *id,
                         bool imposes_id)
{
    arena_t *arena = &call->arena;
    const bool on_cluster = catalog_deployment(call) == DEPLOYMENT_CLUSTER;
    const bson_t *filter = DOC(arena, "_id", "{", "$type", "regex", "}");
    if (!on_cluster || doc_flag(op->opts, "upsert")) {
        filter = filter_and(arena, callers_filter(call, op), filter);
    }
    if (!imposes_id && (!on_cluster || has_id_for_mongos(call, filter))) {
        return filter;
    }
    bson_t *equality = arena_doc(arena);
    BSON_APPEND_VALUE(equality, "$eq", id);
    return filter_and(arena, filter, DOC(arena, "_id", BCON_DOCUMENT(equality)));
}
