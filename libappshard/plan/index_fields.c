#include "plan/index_fields.h"

#include "plan/filter.h"

strings_t index_fields(arena_t *arena, const bson_t *index)
{
    strings_t fields = {0};
    /* A key pattern names its fields as a filter does, and a partial filter has only conditions. */
    (void)filter_add_fields(arena, doc_child(arena, index, "key"), &fields);
    (void)filter_add_fields(arena, doc_child(arena, index, "partialFilterExpression"), &fields);
    return fields;
}

const char *index_field_not_copied(arena_t *arena, const table_t *table, const bson_t *index)
{
    const strings_t fields = index_fields(arena, index);
    VEC_EACH (i, fields) {
        if (!strings_contain(&table->fields, fields.items[i])) {
            return fields.items[i];
        }
    }
    return NULL;
}
