/* Reads many documents of a table by their ids. Results live in the call's arena. */
#ifndef APPSHARD_READ_BY_ID_H
#define APPSHARD_READ_BY_ID_H

#include "plan/collection_set.h"
#include "server/status.h"

typedef struct {
    bson_value_t id; /* It comes first, so that value_compare_untyped() sorts these. */
    /* Before a lookup, where to look, or NULL. Afterwards, where the document was found. */
    const char *collection;
    const bson_t *doc; /* NULL unless the document was found. */
} id_lookup_t;

typedef VEC(id_lookup_t) id_lookups_t;

void lookups_sort(const id_lookups_t *lookups);

/* What to read. Only the table is needed. */
typedef struct {
    const table_t *table;
    const bson_t *condition; /* A document that does not match it counts as not found. */
    const bson_t *projection;
    const bson_t *opts; /* Further options of a find, such as the condition's collation. */
} lookup_query_t;

/* Reads each document that is still missing from the collection that its lookup names. */
MUST_CHECK status_t lookup_in_place(call_t *call, const lookup_query_t *query,
                                    const id_lookups_t *lookups);
/* The same, and then it searches the whole table for the documents that it has not found. A lookup
 * may name a collection of another layout. */
MUST_CHECK status_t lookup_anywhere(call_t *call, const lookup_query_t *query,
                                    const id_lookups_t *lookups);

/* Searches the whole table, and appends an entry without `doc` for each collection that has one of
 * the ids. Under a default collation that includes the ids which it holds equal. */
MUST_CHECK status_t locate_ids(call_t *call, const table_t *table, const list_t *ids,
                               id_lookups_t *places);
/* The same in some collections of the table. */
MUST_CHECK status_t locate_ids_in(call_t *call, const table_t *table, const strings_t *names,
                                  const list_t *ids, id_lookups_t *places);

#endif
