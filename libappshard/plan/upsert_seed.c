/* Takes the equalities out of an upsert's filter, by the rules that the server uses. */
#include "plan/update_effect.h"

#include "base/doc.h"
#include "layout/order.h"
#include "plan/condition.h"

/* Whether the array has exactly one element or, with `may_repeat`, one distinct value. Sets
 * `element` to the first. */
static bool only_element(const bson_iter_t *array, bool may_repeat, bson_iter_t *element)
{
    *element = iter_children(array);
    if (!bson_iter_next(element)) {
        return false;
    }
    const bson_value_t first = iter_value(element);
    for (bson_iter_t next = *element; bson_iter_next(&next);) {
        const bson_value_t other = iter_value(&next);
        if (!may_repeat || value_compare(&first, &other) != 0) {
            return false;
        }
    }
    return true;
}

static void seed_literal(arena_t *arena, const char *path, const bson_iter_t *value,
                         assignments_t *seed)
{
    const assignment_t assignment = {path, iter_value(value)};
    VEC_PUSH(arena, *seed, assignment);
}

/* Everywhere but under `$eq`, a regular expression is a pattern and no value. */
static void seed_value(arena_t *arena, const char *path, const bson_iter_t *value,
                       assignments_t *seed)
{
    if (!BSON_ITER_HOLDS_REGEX(value) && !operand_has_operators(value)) {
        seed_literal(arena, path, value, seed);
    }
}

/* The server reads an `$in` or an `$all` of one element as an equality. It drops the repeats from
 * an `$in` first. */
static void seed_operators(arena_t *arena, const bson_iter_t *clause, assignments_t *seed)
{
    const char *path = bson_iter_key(clause);
    ITER_EACH (operation, clause) {
        const bool is_in = iter_is(&operation, "$in");
        bson_iter_t only;
        if (iter_is(&operation, "$eq")) {
            seed_literal(arena, path, &operation, seed);
        } else if ((is_in || iter_is(&operation, "$all")) &&
                   only_element(&operation, is_in, &only)) {
            seed_value(arena, path, &only, seed);
        }
    }
}

/* The server takes equalities from every branch of an `$and`, and from an `$or` that has only
 * one. */
static bool all_branches_hold(const bson_iter_t *clause)
{
    bson_iter_t only;
    return iter_is(clause, "$and") ||
           (iter_is(clause, "$or") && only_element(clause, false, &only));
}

static void seed_filter(arena_t *arena, const bson_t *filter, assignments_t *seed)
{
    DOC_EACH (clause, filter) {
        const char *key = bson_iter_key(&clause);
        if (all_branches_hold(&clause)) {
            ITER_EACH (branch, &clause) {
                seed_filter(arena, iter_doc(arena, &branch), seed);
            }
        } else if (key[0] != '$' && operand_has_operators(&clause)) {
            seed_operators(arena, &clause, seed);
        } else if (key[0] != '$') {
            seed_value(arena, key, &clause, seed);
        }
    }
}

assignments_t upsert_seed(arena_t *arena, const bson_t *filter)
{
    assignments_t seed = {0};
    seed_filter(arena, filter, &seed);
    return seed;
}

const bson_t *seed_stages(arena_t *arena, const assignments_t *seed)
{
    list_t stages = list_new(arena);
    VEC_EACH (i, *seed) {
        bson_t *literal = arena_doc(arena);
        BSON_APPEND_VALUE(literal, "$literal", &seed->items[i].value);
        list_add(&stages, DOC(arena, "$set", "{", BCON_UTF8(seed->items[i].path),
                              BCON_DOCUMENT(literal), "}"));
    }
    return stages.doc;
}
