/* Predicts what an update does to some paths: from its text where that is enough, and otherwise by
 * translating its operators into pipeline stages, which the server can run as a read. */
#include "plan/update_effect.h"

#include "base/doc.h"
#include "base/path.h"
#include "plan/bit_expression.h"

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
    if (!update) {
        return;
    }
    if (update_form(update) == UPDATE_PIPELINE) {
        BSON_APPEND_ARRAY(doc, key, update);
    } else {
        BSON_APPEND_DOCUMENT(doc, key, update);
    }
}

/* Whether a write to `path` replaces one of the paths, because it is that path or lies above it. */
static bool sets_any(const char *path, const strings_t *paths)
{
    VEC_EACH (i, *paths) {
        if (path_within(paths->items[i], path)) {
            return true;
        }
    }
    return false;
}

/* Whether `path`, which may be NULL, is one of the paths, or lies above or below one. */
static bool overlaps(const char *path, const strings_t *paths)
{
    return path && (sets_any(path, paths) || path_within_any(path, paths));
}

/* Only `$set`, `$addFields` and `$unset` name what they change. Any other stage may change all. */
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

static bool operator_touches(const bson_iter_t *operation, const bson_iter_t *field,
                             const strings_t *paths)
{
    if (iter_is(operation, "$rename") && overlaps(iter_string(field), paths)) {
        return true;
    }
    return overlaps(bson_iter_key(field), paths);
}

bool update_touches(const bson_t *update, const strings_t *paths)
{
    if (paths->count == 0) {
        return false;
    }
    const update_form_t form = update_form(update);
    if (form == UPDATE_REPLACEMENT) {
        return true;
    }
    DOC_EACH (outer, update) {
        ITER_EACH (inner, &outer) {
            if (form == UPDATE_PIPELINE && stage_touches(&inner, paths)) {
                return true;
            }
            if (form == UPDATE_OPERATORS && operator_touches(&outer, &inner, paths)) {
                return true;
            }
        }
    }
    return false;
}

/* A replacement removes each field that it lacks, except `_id`, which the document keeps. */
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

/* Returns the path that one field of an operator gives a value, or NULL if the operator can only
 * take something away. */
static const char *written_path(const bson_iter_t *operation, const bson_iter_t *field)
{
    if (name_in(bson_iter_key(operation), NAMES("$unset", "$pop", "$pull", "$pullAll"))) {
        return NULL;
    }
    return iter_is(operation, "$rename") ? iter_string(field) : bson_iter_key(field);
}

/* Returns the one of the paths that the operator writes below, or NULL. Such a write either fails,
 * or leaves a document at that path. All documents are placed alike, so the write matters only
 * where the field was missing. */
static const char *field_above(const bson_iter_t *operation, const bson_iter_t *field,
                               const strings_t *paths)
{
    const char *path = written_path(operation, field);
    for (size_t i = 0; path && i < paths->count; i++) {
        if (path_within(path, paths->items[i]) && strcmp(path, paths->items[i]) != 0) {
            return paths->items[i];
        }
    }
    return NULL;
}

/* Adds what one field of an operator assigns to the paths, which may be nothing. Returns false if
 * the text of the update is not enough to tell. */
static bool assign_field(arena_t *arena, const bson_iter_t *operation, const bson_iter_t *field,
                         const strings_t *paths, bool inserting, assignments_t *assignments)
{
    const char *path = bson_iter_key(field);
    const char *renamed = iter_is(operation, "$rename") ? iter_string(field) : NULL;
    if ((renamed && sets_any(renamed, paths)) || field_above(operation, field, paths)) {
        return false;
    }
    if (!sets_any(path, paths) || (iter_is(operation, "$setOnInsert") && !inserting)) {
        return true;
    }
    if (!name_in(bson_iter_key(operation), NAMES("$set", "$setOnInsert", "$unset"))) {
        return false;
    }
    assignment_t assignment = {.path = path};
    if (!iter_is(operation, "$unset")) {
        assignment.value = iter_value(field);
    }
    VEC_PUSH(arena, *assignments, assignment);
    return true;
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
        ITER_EACH (field, &operation) {
            if (!assign_field(arena, &operation, &field, paths, inserting, assignments)) {
                return false;
            }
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

/* In these expressions `old` is the field's path with a `$`, and `operand` is a `$literal`. */
static const bson_t *old_value(arena_t *arena, const char *old)
{
    /* The path alone would do, but an expression here must be a document. */
    return DOC(arena, "$cond", "[", BCON_BOOL(true), BCON_UTF8(old), BCON_NULL, "]");
}

static const bson_t *after_arithmetic(arena_t *arena, const char *arithmetic, const char *old,
                                      const bson_t *operand)
{
    return DOC(arena, "$cond", "[", "{", "$isNumber", BCON_UTF8(old), "}", "{", arithmetic, "[",
               BCON_UTF8(old), BCON_DOCUMENT(operand), "]", "}", BCON_UTF8(old), "]");
}

static const bson_t *after_comparison(arena_t *arena, const char *comparison, const char *old,
                                      const bson_t *operand)
{
    return DOC(arena, "$cond", "[", "{", comparison, "[", BCON_DOCUMENT(operand), BCON_UTF8(old),
               "]", "}", BCON_DOCUMENT(operand), BCON_UTF8(old), "]");
}

/* All timestamps are placed alike, so any one can stand for the current one. */
static const bson_t *current_date(arena_t *arena, const bson_iter_t *field)
{
    const char *type = doc_string(iter_doc(arena, field), "$type");
    if (type && strcmp(type, "timestamp") == 0) {
        return DOC(arena, "$literal", BCON_TIMESTAMP(1, 1));
    }
    return DOC(arena, "$toDate", "$$NOW");
}

/* Returns the expression for a field's value after the operator `name`. Where the update itself
 * would fail, it keeps the old value, so that the caller gets the server's own error from the
 * update. */
static const bson_t *new_value(arena_t *arena, const char *name, const bson_iter_t *field)
{
    const char *old = arena_printf(arena, "$%s", bson_iter_key(field));
    const bson_t *operand = DOC(arena, "$literal", BCON_ITER(field));
    const bool is_number = BSON_ITER_HOLDS_NUMBER(field) || BSON_ITER_HOLDS_DECIMAL128(field);
    if (name_in(name, NAMES("$set", "$setOnInsert"))) {
        return operand;
    }
    if (strcmp(name, "$inc") == 0 && is_number) {
        return if_missing_else(arena, old, operand, after_arithmetic(arena, "$add", old, operand));
    }
    if (strcmp(name, "$mul") == 0 && is_number) {
        return if_missing_else(arena, old, DOC(arena, "$literal", BCON_INT32(0)),
                               after_arithmetic(arena, "$multiply", old, operand));
    }
    if (strcmp(name, "$min") == 0) {
        return if_missing_else(arena, old, operand, after_comparison(arena, "$lt", old, operand));
    }
    if (strcmp(name, "$max") == 0) {
        return if_missing_else(arena, old, operand, after_comparison(arena, "$gt", old, operand));
    }
    if (strcmp(name, "$currentDate") == 0) {
        return current_date(arena, field);
    }
    const bson_t *unchanged = old_value(arena, old);
    if (name_in(name, NAMES("$push", "$addToSet"))) {
        return if_missing_else(arena, old, DOC(arena, "$literal", "[", "]"), unchanged);
    }
    return unchanged;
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
        const bson_t *result =
            bit_expression(arena, bson_iter_key(&operation), old, bson_iter_as_int64(&operation));
        add_set(arena, stages, bson_iter_key(field),
                DOC(arena, "$cond", "[", "{", "$in", "[", "{", "$type", BCON_UTF8(old), "}", "[",
                    "int", "long", "missing", "]", "]", "}", BCON_DOCUMENT(result), BCON_UTF8(old),
                    "]"));
    }
}

/* Returns the expression for the field at `path` after a write below it. */
static const bson_t *after_write_below(arena_t *arena, const char *path)
{
    const char *old = arena_printf(arena, "$%s", path);
    return if_missing_else(arena, old, DOC(arena, "$literal", "{", "}"), old_value(arena, old));
}

/* A `$rename` writes nothing where its source is missing. */
static void add_rename_below(arena_t *arena, list_t *stages, const char *from, const char *above)
{
    add_set(arena, stages, above,
            if_missing_else(arena, arena_printf(arena, "$%s", from),
                            old_value(arena, arena_printf(arena, "$%s", above)),
                            after_write_below(arena, above)));
    list_add(stages, DOC(arena, "$unset", BCON_UTF8(from)));
}

/* Adds the stages for one field of an operator, or none if it leaves the paths alone. */
static void preview_field(arena_t *arena, const bson_iter_t *operation, const bson_iter_t *field,
                          const strings_t *paths, list_t *stages)
{
    const char *path = bson_iter_key(field);
    const char *renamed = iter_is(operation, "$rename") ? iter_string(field) : NULL;
    const char *above = field_above(operation, field, paths);
    if (renamed && above && !sets_any(renamed, paths)) {
        add_rename_below(arena, stages, path, above);
        return;
    }
    if (renamed && (sets_any(path, paths) || sets_any(renamed, paths))) {
        add_rename(arena, stages, path, renamed);
        return;
    }
    if (above) {
        add_set(arena, stages, above, after_write_below(arena, above));
        return;
    }
    if (!sets_any(path, paths)) {
        return;
    }
    if (iter_is(operation, "$unset")) {
        list_add(stages, DOC(arena, "$unset", BCON_UTF8(path)));
    } else if (iter_is(operation, "$bit")) {
        add_bit_operations(arena, stages, field);
    } else {
        add_set(arena, stages, path, new_value(arena, bson_iter_key(operation), field));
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
        if (iter_is(&operation, "$setOnInsert") && !inserting) {
            continue;
        }
        ITER_EACH (field, &operation) {
            preview_field(arena, &operation, &field, paths, &stages);
        }
    }
    return stages.doc;
}
