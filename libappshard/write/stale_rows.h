/* Finds out which of some listed documents have rows that differ from the log. It writes nothing.
 */
#ifndef APPSHARD_WRITE_STALE_ROWS_H
#define APPSHARD_WRITE_STALE_ROWS_H

#include "server/status.h"
#include "write/dirty_doc.h"

typedef struct {
    const char *collection;
    const bson_t *ids; /* An array. */
} id_list_t;

typedef VEC(id_list_t) id_lists_t;

/* An id may be listed many times, and a collection may be one that a reshard has replaced. */
typedef struct {
    id_lists_t log;  /* The documents, and where they were written. */
    id_lists_t rows; /* The collections of query tables in which they may have rows. */
} listed_ids_t;

typedef struct {
    dirty_docs_t dirty; /* One for each row that is wrong or missing. */
    size_t documents;   /* The documents that those belong to. */
} stale_rows_t;

/* The result lives in the call's arena, and points into `listed`. After a failure it holds only
 * some of the stale rows. */
MUST_CHECK status_t stale_rows_find(call_t *call, const listed_ids_t *listed, stale_rows_t *stale);

#endif
