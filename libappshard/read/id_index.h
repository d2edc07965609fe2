/* Finds a document by its `_id` among some that are in memory. */
#ifndef APPSHARD_READ_ID_INDEX_H
#define APPSHARD_READ_ID_INDEX_H

#include "base/doc.h"

typedef struct {
    bson_value_t id; /* It comes first, so that value_compare_untyped() sorts these. */
    const bson_t *doc;
} id_index_entry_t;

typedef VEC(id_index_entry_t) id_index_t;

/* The index points into the documents. */
id_index_t id_index_of(arena_t *arena, const docs_t *docs);
/* Returns NULL if no document has the id. No collation applies. */
const bson_t *id_index_find(const id_index_t *index, const bson_value_t *id);

/* Whether the server takes the value as an `_id`. A search for any other may fail as a whole. */
bool id_is_storable(const bson_value_t *id);

#endif
