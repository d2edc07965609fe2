/* Combines filters under `$and`. */
#include "plan/filter.h"

#include "base/path.h"
#include "layout/order.h"

const bson_t *filter_and(arena_t *arena, const bson_t *left, const bson_t *right)
{
    if (doc_is_empty(left)) {
        return right;
    }
    return DOC(arena, "$and", "[", BCON_DOCUMENT(left), BCON_DOCUMENT(right), "]");
}

const bson_t *pipeline_leading_match(arena_t *arena, const bson_t *pipeline, size_t *stages)
{
    list_t filters = list_new(arena);
    DOC_EACH (element, pipeline) {
        const bson_t *stage = iter_doc(arena, &element);
        if (doc_value(stage, "$match").value_type != BSON_TYPE_DOCUMENT ||
            bson_count_keys(stage) != 1) {
            break;
        }
        list_add(&filters, doc_child(arena, stage, "$match"));
    }
    *stages = filters.count;
    if (filters.count > 1) {
        return DOC(arena, "$and", BCON_ARRAY(filters.doc));
    }
    return filters.count ? doc_child(arena, filters.doc, "0") : filters.doc;
}

bool filter_add_fields(arena_t *arena, const bson_t *filter, strings_t *fields)
{
    DOC_EACH (clause, filter) {
        const char *path = bson_iter_key(&clause);
        if (path[0] != '$') {
            strings_add_once(arena, fields, path_root(arena, path));
            continue;
        }
        if (!name_in(path, NAMES("$and", "$or", "$nor"))) {
            return false;
        }
        ITER_EACH (branch, &clause) {
            if (!filter_add_fields(arena, iter_doc(arena, &branch), fields)) {
                return false;
            }
        }
    }
    return true;
}

/* No document and no index has the field `_appshard_none`. A condition on it changes no answer, but
 * the server must read each document to check it. */
const bson_t *filter_reading_documents(arena_t *arena, const bson_t *filter)
{
    bson_t *reading = arena_doc(arena);
    doc_append_all(reading, filter);
    BCON_APPEND(reading, "_appshard_none", "{", "$exists", BCON_BOOL(false), "}");
    return reading;
}

/* Equalities on one field become an `$in`, of which each bucket can be given just its share. */
const bson_t *filter_any_of(arena_t *arena, const bson_t *filters)
{
    const char *path = doc_first_key(doc_child(arena, filters, "0"));
    list_t values = list_new(arena);
    DOC_EACH (element, filters) {
        bson_iter_t field = iter_children(&element);
        const bool has_path = bson_iter_next(&field) && iter_is(&field, path);
        const bson_value_t value = has_path ? iter_value(&field) : (bson_value_t){0};
        if (!value_is_orderable(&value) || bson_iter_next(&field) || path[0] == '$') {
            return DOC(arena, "$or", BCON_ARRAY(filters));
        }
        list_add_value(&values, &value);
    }
    return DOC(arena, BCON_UTF8(path), "{", "$in", BCON_ARRAY(values.doc), "}");
}
