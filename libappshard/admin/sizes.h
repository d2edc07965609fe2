/* The documents and bytes of physical collections, from the server's statistics. */
#ifndef APPSHARD_ADMIN_SIZES_H
#define APPSHARD_ADMIN_SIZES_H

#include "server/status.h"

typedef struct {
    int64_t documents;
    int64_t data_bytes; /* Before compression. */
    int64_t disk_bytes;
    int64_t index_bytes;
} sizes_t;

/* These add to the sums. A view or an absent collection adds nothing. */
MUST_CHECK status_t sizes_add(call_t *call, const char *name, sizes_t *sums);
MUST_CHECK status_t sizes_add_all(call_t *call, const strings_t *names, sizes_t *sums);

/* Counts the unrouted documents: those in the collection that has the logical name, where that is
 * no collection of the log. Only a writer that bypasses the library can have put them there. The
 * documents that a purge has left aside count too. */
MUST_CHECK status_t sizes_count_unrouted(call_t *call, int64_t *documents);

/* Counts the documents of the collections. After a crash the server's statistics may say 0 of a
 * collection that has documents, so a total of 0 is checked by reading, and becomes 1 if wrong. */
MUST_CHECK status_t sizes_count_checking_zero(call_t *call, const strings_t *names,
                                              int64_t *documents);

#endif
