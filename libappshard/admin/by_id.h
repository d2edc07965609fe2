/* Reads and deletes many documents of a table by their ids. Results live in the call's arena. */
#ifndef APPSHARD_ADMIN_BY_ID_H
#define APPSHARD_ADMIN_BY_ID_H

#include "layout/layout.h"
#include "server/commands.h"

typedef struct {
    bson_value_t id; /* It comes first, so that value_compare_untyped() sorts these. */
    /* Before a lookup, where to look, or NULL. Afterwards, where the document was found. */
    const char *collection;
    const bson_t *doc; /* NULL unless the document was found. */
} id_lookup_t;

typedef VEC(id_lookup_t) id_lookups_t;

void lookups_sort(const id_lookups_t *lookups);
/* Returns an entry with the id, or NULL. */
const id_lookup_t *lookups_find(const id_lookups_t *sorted, const bson_value_t *id);

/* Reads each document from the collection that its lookup names. The projection may be NULL for
 * whole documents, and otherwise lists the fields that it keeps. */
MUST_CHECK status_t lookup_in_place(call_t *call, const table_t *table, const id_lookups_t *lookups,
                                    const bson_t *projection);
/* The same, but it finds only the documents that match the condition too. */
MUST_CHECK status_t lookup_matching(call_t *call, const table_t *table, const id_lookups_t *lookups,
                                    const bson_t *condition, const bson_t *projection);
/* Does what lookup_in_place() does, and then searches the whole table for the documents that it has
 * not found. */
MUST_CHECK status_t lookup_anywhere(call_t *call, const table_t *table, const id_lookups_t *lookups,
                                    const bson_t *projection);

/* Searches the whole table, and appends an entry without `doc` for each collection that has one of
 * the ids. */
MUST_CHECK status_t locate_ids(call_t *call, const table_t *table, const list_t *ids,
                               id_lookups_t *places);

MUST_CHECK status_t delete_ids(call_t *call, const char *collection, const list_t *ids,
                               durability_t durability);

#endif
