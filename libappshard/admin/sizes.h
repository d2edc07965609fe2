/* Documents and bytes, from the server's own counts. */
#ifndef APPSHARD_ADMIN_SIZES_H
#define APPSHARD_ADMIN_SIZES_H

#include "catalog/catalog.h"

typedef struct {
    int64_t documents;
    int64_t data_bytes;
    int64_t disk_bytes;
    int64_t index_bytes;
} sizes_t;

/* Adds a collection's to the sums; a view has none. */
bool sizes_add(call_t *call, const char *name, sizes_t *sums);
bool sizes_add_all(call_t *call, const strings_t *names, sizes_t *sums);

/* The documents under the logical name, where that is no collection of the log. They can only have
 * gone around the library. */
bool sizes_of_strays(call_t *call, int64_t *documents);

/* The same count, but never 0 where there are documents, as the server's may be after a crash. */
bool sizes_count_surely(call_t *call, const strings_t *names, int64_t *documents);

#endif
