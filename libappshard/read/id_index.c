#include "read/id_index.h"

#include "layout/order.h"

id_index_t id_index_of(arena_t *arena, const docs_t *docs)
{
    id_index_t index = {arena_alloc(arena, docs->count * sizeof(id_index_entry_t)), docs->count,
                        docs->count};
    VEC_EACH (i, *docs) {
        index.items[i] = (id_index_entry_t){doc_value(docs->items[i], "_id"), docs->items[i]};
    }
    qsort(index.items, index.count, sizeof(id_index_entry_t), value_compare_untyped);
    return index;
}

const bson_t *id_index_find(const id_index_t *index, const bson_value_t *id)
{
    const id_index_entry_t *entry =
        bsearch(id, index->items, index->count, sizeof(id_index_entry_t), value_compare_untyped);
    return entry ? entry->doc : NULL;
}

bool id_is_storable(const bson_value_t *id)
{
    if (id->value_type != BSON_TYPE_DOCUMENT) {
        return id->value_type != BSON_TYPE_ARRAY && id->value_type != BSON_TYPE_REGEX &&
               id->value_type != BSON_TYPE_UNDEFINED;
    }
    bson_t fields;
    if (!bson_init_static(&fields, id->value.v_doc.data, id->value.v_doc.data_len)) {
        return false;
    }
    const bool is_dbref = bson_has_field(&fields, "$ref") && bson_has_field(&fields, "$id");
    return is_dbref || doc_first_key(&fields)[0] != '$';
}
