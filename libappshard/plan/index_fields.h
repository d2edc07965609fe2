/* Which fields an index reads, and so whether a query table can have it too. */
#ifndef APPSHARD_PLAN_INDEX_FIELDS_H
#define APPSHARD_PLAN_INDEX_FIELDS_H

#include "layout/layout.h"

/* Returns the top-level fields that decide a document's entries in the index. */
strings_t index_fields(arena_t *arena, const bson_t *index);
/* Returns a field that the index reads and the query table's rows lack, or NULL. */
const char *index_field_not_copied(arena_t *arena, const table_t *table, const bson_t *index);

#endif
