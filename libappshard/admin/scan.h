/* Reading much of a table in bounded memory: all of it in turn, or many documents by their ids. */
#ifndef APPSHARD_ADMIN_SCAN_H
#define APPSHARD_ADMIN_SCAN_H

#include "catalog/catalog.h"

/* Calls `visit` with each document of one collection. What it allocates in the call's arena is
 * freed after each. `filter` and `opts` may be NULL. */
bool scan_each(call_t *call, const char *name, const bson_t *filter, const bson_t *opts,
               bool (*visit)(const bson_t *doc, void *context), void *context);

/* The same with batches of at most `size` documents, and of a bounded number of bytes. */
bool scan_batches(call_t *call, const char *name, const bson_t *filter, const bson_t *opts,
                  size_t size, bool (*visit)(const docs_t *docs, void *context), void *context);

typedef struct {
    bson_value_t id;
    const char *collection; /* where to look first, or NULL; then where it was found */
    const bson_t *doc;      /* NULL if it was not */
} sought_t;

typedef VEC(sought_t) soughts_t;

/* Looks each up in its collection; with `anywhere`, the rest in all of the table too. A projection
 * may be NULL, and otherwise lists what it keeps. */
bool seek(call_t *call, const table_t *table, const soughts_t *soughts, const bson_t *projection,
          bool anywhere);

/* Every copy of these ids in the table, with `_id` and SOURCE_FIELD alone. */
bool seek_places(call_t *call, const table_t *table, const list_t *ids, docs_t *places);

/* Deletes by id from one collection. */
bool delete_ids(call_t *call, const char *collection, const list_t *ids);

#endif
