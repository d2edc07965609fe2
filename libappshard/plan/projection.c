#include "plan/projection.h"

static bool has_positional_field(const bson_iter_t *field)
{
    if (strstr(bson_iter_key(field), ".$")) {
        return true;
    }
    ITER_EACH (child, field) {
        if (has_positional_field(&child)) {
            return true;
        }
    }
    return false;
}

bool projection_is_find_only(const bson_t *projection)
{
    return projection_is_positional(projection) ||
           doc_mentions(projection, NAMES("$elemMatch", "$slice", "$meta"));
}

static bool excludes(const bson_iter_t *field)
{
    bson_iter_t child = iter_children(field);
    if (BSON_ITER_HOLDS_DOCUMENT(field) && bson_iter_next(&child)) {
        return bson_iter_key(&child)[0] != '$' && excludes(&child);
    }
    return iter_holds_flag(field) && !bson_iter_as_bool(field);
}

/* The server takes no mix of the two kinds, except that `_id` may differ from the other fields. */
bool projection_lists_what_it_keeps(const bson_t *projection)
{
    bool keeps_id = false;
    DOC_EACH (field, projection) {
        if (!iter_is(&field, "_id")) {
            return !excludes(&field);
        }
        keeps_id = !excludes(&field);
    }
    return keeps_id;
}

static bool only_selects(bson_iter_t fields)
{
    while (bson_iter_next(&fields)) {
        const bool is_nested =
            BSON_ITER_HOLDS_DOCUMENT(&fields) && only_selects(iter_children(&fields));
        if (bson_iter_key(&fields)[0] == '$' || (!iter_holds_flag(&fields) && !is_nested)) {
            return false;
        }
    }
    return true;
}

bool projection_only_selects(const bson_t *projection)
{
    return only_selects(doc_iter(projection));
}

bool projection_is_positional(const bson_t *projection)
{
    DOC_EACH (field, projection) {
        if (has_positional_field(&field)) {
            return true;
        }
    }
    return false;
}

static bool lists_top_level_fields(const bson_t *fields)
{
    DOC_EACH (field, fields) {
        if (!iter_holds_flag(&field) || strpbrk(bson_iter_key(&field), "$.")) {
            return false;
        }
    }
    return true;
}

const bson_t *projection_for_branches(arena_t *arena, const bson_t *opts)
{
    const bson_t *projection = doc_child(arena, opts, "projection");
    const bson_t *sort = doc_child(arena, opts, "sort");
    if (!projection_lists_what_it_keeps(projection) || !lists_top_level_fields(projection) ||
        !lists_top_level_fields(sort)) {
        return NULL;
    }
    bson_t *fields = arena_doc(arena);
    DOC_EACH (field, projection) {
        if (!doc_has(sort, bson_iter_key(&field))) {
            doc_append_iter(fields, &field);
        }
    }
    DOC_EACH (field, sort) {
        BSON_APPEND_INT32(fields, bson_iter_key(&field), 1);
    }
    return fields;
}
