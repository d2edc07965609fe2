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
