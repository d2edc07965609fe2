/* Walks filters, sorts, projections and pipelines for the fields that they read. Whatever is not
 * known to be safe counts as not covered. */
#include "plan/cover.h"

#include "base/doc.h"
#include "base/path.h"
#include "plan/filter.h"

bool filter_is_random(const bson_t *filter)
{
    return doc_mentions(filter, NAMES("$rand", "$sampleRate"));
}

/* In an expression, "$a.b" reads a field, and "$$ROOT" and "$$CURRENT" read the whole document.
 * `$getField`, `$meta` and a `sortBy` read data without such a path, so they are never covered. */
static bool expression_is_covered(const strings_t *fields, const bson_iter_t *expression)
{
    const char *text = iter_string(expression);
    if (text && strncmp(text, "$$", 2) == 0) {
        return !path_within(text, "$$ROOT") && !path_within(text, "$$CURRENT");
    }
    if (text && text[0] == '$') {
        return path_within_any(text + 1, fields);
    }
    ITER_EACH (child, expression) {
        if (name_in(bson_iter_key(&child), NAMES("$getField", "$meta", "sortBy")) ||
            !expression_is_covered(fields, &child)) {
            return false;
        }
    }
    return true;
}

static bool clause_is_covered(const strings_t *fields, const bson_iter_t *clause)
{
    const char *key = bson_iter_key(clause);
    if (key[0] != '$') {
        return path_within_any(key, fields);
    }
    if (iter_is(clause, "$expr")) {
        return expression_is_covered(fields, clause);
    }
    if (!name_in(key, NAMES("$and", "$or", "$nor"))) {
        return iter_is(clause, "$comment");
    }
    ITER_EACH (branch, clause) {
        ITER_EACH (inner, &branch) {
            if (!clause_is_covered(fields, &inner)) {
                return false;
            }
        }
    }
    return true;
}

bool filter_is_near(const bson_t *filter)
{
    return doc_mentions(filter, NAMES("$near", "$nearSphere", "$geoNear"));
}

/* A filter that orders by distance needs a geospatial index. Only the log is sure to have that. */
static bool filter_is_covered(const strings_t *fields, const bson_t *filter)
{
    DOC_EACH (clause, filter) {
        if (!clause_is_covered(fields, &clause)) {
            return false;
        }
    }
    return !filter_is_near(filter);
}

static bool sort_is_covered(const strings_t *fields, const bson_t *sort)
{
    DOC_EACH (field, sort) {
        if (!BSON_ITER_HOLDS_NUMBER(&field) || !path_within_any(bson_iter_key(&field), fields)) {
            return false;
        }
    }
    return true;
}

/* Whether a projection's value only keeps its field, or parts of it. */
static bool is_inclusion(const bson_iter_t *value)
{
    if (!BSON_ITER_HOLDS_DOCUMENT(value)) {
        return iter_holds_flag(value) && bson_iter_as_bool(value);
    }
    bool has_child = false;
    ITER_EACH (child, value) {
        const bool is_operator = bson_iter_key(&child)[0] == '$';
        const bool included = is_operator ? iter_is(&child, "$elemMatch") : is_inclusion(&child);
        if (!included) {
            return false;
        }
        has_child = true;
    }
    return has_child;
}

static bool projected_field_is_covered(const strings_t *fields, const bson_iter_t *field)
{
    const char *name = bson_iter_key(field);
    const char *text = iter_string(field);
    const bool is_computed = text && text[0] == '$' && !strchr(name, '.');
    if (is_computed) {
        return expression_is_covered(fields, field);
    }
    return is_inclusion(field) && path_within_any(name, fields);
}

/* An empty projection, or one that only excludes, keeps fields that a row may lack. So only a
 * projection that lists what it keeps can be covered. */
static bool projection_is_covered(const strings_t *fields, const bson_t *projection)
{
    bool lists_a_field = false;
    DOC_EACH (field, projection) {
        if (iter_is(&field, "_id") && iter_holds_flag(&field) && !bson_iter_as_bool(&field)) {
            continue;
        }
        if (!projected_field_is_covered(fields, &field)) {
            return false;
        }
        lists_a_field = true;
    }
    return lists_a_field;
}

/* Stages pass whole documents along until one builds new documents from named fields. A pipeline is
 * covered if it has such a stage, and reads only the fields up to and including it. */
static bool pipeline_is_covered(arena_t *arena, const strings_t *fields, const bson_t *pipeline)
{
    DOC_EACH (element, pipeline) {
        bson_iter_t stage = iter_children(&element);
        if (!bson_iter_next(&stage)) {
            return false;
        }
        const char *name = bson_iter_key(&stage);
        const bson_t *argument = iter_doc(arena, &stage);
        if (name_in(name, NAMES("$group", "$sortByCount", "$count"))) {
            return expression_is_covered(fields, &stage);
        }
        if (iter_is(&stage, "$project")) {
            return projection_is_covered(fields, argument);
        }
        const bool passes = name_in(name, NAMES("$skip", "$limit")) ||
                            (iter_is(&stage, "$match") && filter_is_covered(fields, argument)) ||
                            (iter_is(&stage, "$sort") && sort_is_covered(fields, argument));
        if (!passes) {
            return false;
        }
    }
    return false;
}

static void add_root(arena_t *arena, const char *path, strings_t *roots)
{
    if (path[0] != '\0' && path[0] != '$' && path[0] != '.') {
        strings_add_once(arena, roots, path_root(arena, path));
    }
}

/* Adds all that could name a top-level field: each key, and each text that starts with `$`. */
static void add_mentioned_roots(arena_t *arena, const bson_iter_t *parent, strings_t *roots)
{
    ITER_EACH (child, parent) {
        const char *text = iter_string(&child);
        if (BSON_ITER_HOLDS_DOCUMENT(parent)) {
            add_root(arena, bson_iter_key(&child), roots);
        }
        if (text && text[0] == '$') {
            add_root(arena, text + 1, roots);
        }
        add_mentioned_roots(arena, &child, roots);
    }
}

const bson_t *pipeline_early_projection(arena_t *arena, const bson_t *pipeline)
{
    strings_t roots = {0};
    VEC_PUSH(arena, roots, "_id");
    DOC_EACH (stage, pipeline) {
        add_mentioned_roots(arena, &stage, &roots);
    }
    if (!pipeline_is_covered(arena, &roots, pipeline)) {
        return NULL;
    }
    return DOC(arena, "0", "{", "$match", BCON_DOCUMENT(filter_reading_documents(arena, NULL)), "}",
               "1", "{", "$project", BCON_DOCUMENT(projection_of(arena, &roots)), "}");
}

bool rows_decide_matches(arena_t *arena, const strings_t *fields, const operation_t *op)
{
    return filter_is_covered(fields, op->filter) && !filter_is_random(op->filter) &&
           sort_is_covered(fields, doc_child(arena, op->opts, "sort"));
}

bool operation_is_covered(arena_t *arena, const strings_t *fields, const operation_t *op)
{
    switch (op->kind) {
    case OP_FIND:
        return projection_is_covered(fields, doc_child(arena, op->opts, "projection")) &&
               filter_is_covered(fields, op->filter) &&
               sort_is_covered(fields, doc_child(arena, op->opts, "sort"));
    case OP_AGGREGATE:
        return pipeline_is_covered(arena, fields, op->body);
    case OP_COUNT:
        return filter_is_covered(fields, op->filter);
    case OP_DISTINCT:
        return doc_string(op->opts, "key") &&
               path_within_any(doc_string(op->opts, "key"), fields) &&
               filter_is_covered(fields, op->filter);
    default:
        return false;
    }
}

const bson_t *filter_relax(arena_t *arena, const strings_t *fields, const bson_t *filter)
{
    bson_t *relaxed = arena_doc(arena);
    DOC_EACH (clause, filter) {
        const char *key = bson_iter_key(&clause);
        if (name_in(key, NAMES("$and", "$or")) && BSON_ITER_HOLDS_ARRAY(&clause)) {
            list_t branches = list_new(arena);
            ITER_EACH (branch, &clause) {
                list_add(&branches, filter_relax(arena, fields, iter_doc(arena, &branch)));
            }
            BSON_APPEND_ARRAY(relaxed, key, branches.doc);
        } else if (key[0] != '$' && path_within_any(key, fields) &&
                   !filter_is_near(iter_doc(arena, &clause))) {
            doc_append_iter(relaxed, &clause);
        }
    }
    return relaxed;
}
