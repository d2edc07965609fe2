#include "plan/update_effect.h"

#include "base/doc.h"
#include "base/path.h"
#include "layout/order.h"
#include "plan/condition.h"

/* As the driver tells them apart: a pipeline is an array of stages. */
update_form_t update_form(const bson_t *update)
{
    bson_iter_t first = doc_iter(update);
    if (!bson_iter_next(&first)) {
        return UPDATE_REPLACEMENT;
    }
    if (bson_iter_key(&first)[0] == '$') {
        return UPDATE_OPERATORS;
    }
    bson_iter_t stage = iter_children(&first);
    const bool pipeline = iter_is(&first, "0") && BSON_ITER_HOLDS_DOCUMENT(&first) &&
                          bson_iter_next(&stage) && bson_iter_key(&stage)[0] == '$';
    return pipeline ? UPDATE_PIPELINE : UPDATE_REPLACEMENT;
}

void update_append(bson_t *doc, const char *key, const bson_t *update)
{
    if (update && update_form(update) == UPDATE_PIPELINE) {
        BSON_APPEND_ARRAY(doc, key, update);
    } else if (update) {
        BSON_APPEND_DOCUMENT(doc, key, update);
    }
}

static bool sets_any(const char *path, const strings_t *paths)
{
    VEC_EACH (i, *paths) {
        if (path_within(paths->items[i], path)) {
            return true;
        }
    }
    return false;
}

static bool overlaps(const char *path, const strings_t *paths)
{
    return path && (sets_any(path, paths) || path_within_any(path, paths));
}

static bool stage_touches(const bson_iter_t *stage, const strings_t *paths)
{
    const bool unsets = iter_is(stage, "$unset");
    if (!unsets && !iter_is(stage, "$set") && !iter_is(stage, "$addFields")) {
        return true;
    }
    ITER_EACH (field, stage) {
        if (overlaps(unsets ? iter_string(&field) : bson_iter_key(&field), paths)) {
            return true;
        }
    }
    return overlaps(iter_string(stage), paths);
}

bool update_touches(const bson_t *update, const strings_t *paths)
{
    const update_form_t form = update_form(update);
    if (form == UPDATE_REPLACEMENT || paths->count == 0) {
        return paths->count > 0;
    }
    DOC_EACH (outer, update) {
        ITER_EACH (inner, &outer) {
            const bool touches =
                form == UPDATE_PIPELINE
                    ? stage_touches(&inner, paths)
                    : overlaps(bson_iter_key(&inner), paths) ||
                          (iter_is(&outer, "$rename") && overlaps(iter_string(&inner), paths));
            if (touches) {
                return true;
            }
        }
    }
    return false;
}

static void assign_replacement(arena_t *arena, const bson_t *replacement, const strings_t *paths,
                               assignments_t *assignments)
{
    VEC_EACH (i, *paths) {
        const char *root = path_root(arena, paths->items[i]);
        const assignment_t assignment = {root, doc_value(replacement, root)};
        if (assignment.value.value_type != BSON_TYPE_EOD || strcmp(root, "_id") != 0) {
            VEC_PUSH(arena, *assignments, assignment);
        }
    }
}

/* A write below a partition key field fails, or leaves a document there. All documents are placed
 * alike, so it matters only where the field was missing. Gives that field, or NULL. */
static const char *field_above(const bson_iter_t *operation, const char *path,
                               const strings_t *paths)
{
    const bool creates =
        !name_in(bson_iter_key(operation), NAMES("$unset", "$pop", "$pull", "$pullAll", "$rename"));
    for (size_t i = 0; creates && i < paths->count; i++) {
        if (path_within(path, paths->items[i]) && strcmp(path, paths->items[i]) != 0) {
            return paths->items[i];
        }
    }
    return NULL;
}

bool update_assignments(arena_t *arena, const bson_t *update, const strings_t *paths,
                        bool inserting, assignments_t *assignments)
{
    const update_form_t form = update_form(update);
    if (form == UPDATE_REPLACEMENT) {
        assign_replacement(arena, update, paths, assignments);
        return true;
    }
    if (form == UPDATE_PIPELINE) {
        return !update_touches(update, paths);
    }
    DOC_EACH (operation, update) {
        const char *name = bson_iter_key(&operation);
        ITER_EACH (field, &operation) {
            const char *path = bson_iter_key(&field);
            if ((iter_is(&operation, "$rename") && iter_string(&field) &&
                 sets_any(iter_string(&field), paths)) ||
                field_above(&operation, path, paths)) {
                return false;
            }
            if (!sets_any(path, paths) || (iter_is(&operation, "$setOnInsert") && !inserting)) {
                continue;
            }
            if (!name_in(name, NAMES("$set", "$setOnInsert", "$unset"))) {
                return false;
            }
            const assignment_t assignment = {
                path, iter_is(&operation, "$unset") ? (bson_value_t){0} : iter_value(&field)};
            VEC_PUSH(arena, *assignments, assignment);
        }
    }
    return true;
}

static const bson_t *if_missing_else(arena_t *arena, const char *field, const bson_t *if_missing,
                                     const bson_t *otherwise)
{
    return DOC(arena, "$cond", "[", "{", "$eq", "[", "{", "$type", BCON_UTF8(field), "}", "missing",
               "]", "}", BCON_DOCUMENT(if_missing), BCON_DOCUMENT(otherwise), "]");
}

/* The expression for a field's new value. Where the update itself would fail, it keeps the old
 * value, so that the caller gets the server's own error from the update. */
static const bson_t *new_value(arena_t *arena, const char *name, const bson_iter_t *field)
{
    const char *old = arena_printf(arena, "$%s", bson_iter_key(field));
    const bson_t *operand = DOC(arena, "$literal", BCON_ITER(field));
    const bson_t *kept = DOC(arena, "$cond", "[", BCON_BOOL(true), BCON_UTF8(old), BCON_NULL, "]");
    const bson_t *if_missing = operand;
    const bson_t *otherwise = kept;
    if (name_in(name, NAMES("$set", "$setOnInsert"))) {
        return operand;
    }
    if (name_in(name, NAMES("$inc", "$mul")) &&
        (BSON_ITER_HOLDS_NUMBER(field) || BSON_ITER_HOLDS_DECIMAL128(field))) {
        const bool adds = strcmp(name, "$inc") == 0;
        if_missing = adds ? operand : DOC(arena, "$literal", BCON_INT32(0));
        otherwise = DOC(arena, "$cond", "[", "{", "$isNumber", BCON_UTF8(old), "}", "{",
                        adds ? "$add" : "$multiply", "[", BCON_UTF8(old), BCON_DOCUMENT(operand),
                        "]", "}", BCON_UTF8(old), "]");
    } else if (name_in(name, NAMES("$min", "$max"))) {
        otherwise = DOC(arena, "$cond", "[", "{", strcmp(name, "$min") == 0 ? "$lt" : "$gt", "[",
                        BCON_DOCUMENT(operand), BCON_UTF8(old), "]", "}", BCON_DOCUMENT(operand),
                        BCON_UTF8(old), "]");
    } else if (name_in(name, NAMES("$push", "$addToSet"))) {
        if_missing = DOC(arena, "$literal", "[", "]");
    } else if (strcmp(name, "$currentDate") == 0) {
        const char *type = doc_string(iter_doc(arena, field), "$type");
        return type && strcmp(type, "timestamp") == 0 ? DOC(arena, "$literal", BCON_TIMESTAMP(1, 1))
                                                      : DOC(arena, "$toDate", "$$NOW");
    } else {
        return kept;
    }
    return if_missing_else(arena, old, if_missing, otherwise);
}

static void add_set(arena_t *arena, list_t *stages, const char *path, const bson_t *expression)
{
    list_add(stages, DOC(arena, "$set", "{", BCON_UTF8(path), BCON_DOCUMENT(expression), "}"));
}

static void add_rename(arena_t *arena, list_t *stages, const char *from, const char *to)
{
    const char *source = arena_printf(arena, "$%s", from);
    add_set(arena, stages, to,
            DOC(arena, "$cond", "[", "{", "$eq", "[", "{", "$type", BCON_UTF8(source), "}",
                "missing", "]", "}", BCON_UTF8(arena_printf(arena, "$%s", to)), BCON_UTF8(source),
                "]"));
    list_add(stages, DOC(arena, "$unset", BCON_UTF8(from)));
}

static void add_bit_operations(arena_t *arena, list_t *stages, const bson_iter_t *field)
{
    const char *old = arena_printf(arena, "$%s", bson_iter_key(field));
    ITER_EACH (operation, field) {
        const char *expression = iter_is(&operation, "and")  ? "$bitAnd"
                                 : iter_is(&operation, "or") ? "$bitOr"
                                                             : "$bitXor";
        add_set(arena, stages, bson_iter_key(field),
                DOC(arena, "$cond", "[", "{", "$in", "[", "{", "$type", BCON_UTF8(old), "}", "[",
                    "int", "long", "missing", "]", "]", "}", "{", expression, "[", "{", "$ifNull",
                    "[", BCON_UTF8(old), BCON_INT32(0), "]", "}", "{", "$literal",
                    BCON_ITER(&operation), "}", "]", "}", BCON_UTF8(old), "]"));
    }
}

const bson_t *update_preview(arena_t *arena, const bson_t *update, const strings_t *paths,
                             bool inserting)
{
    if (update_form(update) == UPDATE_PIPELINE) {
        return update;
    }
    list_t stages = list_new(arena);
    DOC_EACH (operation, update) {
        ITER_EACH (field, &operation) {
            const char *path = bson_iter_key(&field);
            const char *renamed = iter_is(&operation, "$rename") ? iter_string(&field) : NULL;
            const char *above = field_above(&operation, path, paths);
            if (renamed && (sets_any(path, paths) || sets_any(renamed, paths))) {
                add_rename(arena, &stages, path, renamed);
            } else if ((!above && !sets_any(path, paths)) ||
                       (iter_is(&operation, "$setOnInsert") && !inserting)) {
                continue;
            } else if (above) {
                const char *old = arena_printf(arena, "$%s", above);
                add_set(
                    arena, &stages, above,
                    if_missing_else(arena, old, DOC(arena, "$literal", "{", "}"),
                                    DOC(arena, "$ifNull", "[", BCON_UTF8(old), BCON_NULL, "]")));
            } else if (iter_is(&operation, "$unset")) {
                list_add(&stages, DOC(arena, "$unset", BCON_UTF8(path)));
            } else if (iter_is(&operation, "$bit")) {
                add_bit_operations(arena, &stages, &field);
            } else {
                add_set(arena, &stages, path, new_value(arena, bson_iter_key(&operation), &field));
            }
        }
    }
    return stages.doc;
}

/* Whether the array has just one element, or with `may_repeat` one value many times. */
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

static void seed_value(arena_t *arena, const char *path, const bson_iter_t *value,
                       assignments_t *seed)
{
    if (!BSON_ITER_HOLDS_REGEX(value) && !operand_has_operators(value)) {
        const assignment_t assignment = {path, iter_value(value)};
        VEC_PUSH(arena, *seed, assignment);
    }
}

/* The server reads `$in`, `$all` and `$or` of one element as that element. It drops repeats from
 * `$in` first. */
static void seed_filter(arena_t *arena, const bson_t *filter, assignments_t *seed)
{
    DOC_EACH (clause, filter) {
        const char *key = bson_iter_key(&clause);
        bson_iter_t only;
        if (iter_is(&clause, "$and") ||
            (iter_is(&clause, "$or") && only_element(&clause, false, &only))) {
            ITER_EACH (branch, &clause) {
                seed_filter(arena, iter_doc(arena, &branch), seed);
            }
        } else if (key[0] != '$' && operand_has_operators(&clause)) {
            ITER_EACH (operation, &clause) {
                if (iter_is(&operation, "$eq")) {
                    seed_value(arena, key, &operation, seed);
                } else if (iter_is(&operation, "$in")
                               ? only_element(&operation, true, &only)
                               : iter_is(&operation, "$all") &&
                                     only_element(&operation, false, &only)) {
                    seed_value(arena, key, &only, seed);
                }
            }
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
        add_set(arena, &stages, seed->items[i].path, literal);
    }
    return stages.doc;
}
