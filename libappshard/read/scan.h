/* Reads all of a physical collection in bounded memory.
 *
 * The call's arena is rewound after each visit, so a visitor must keep what it needs elsewhere. A
 * visitor's failure ends the scan. `filter` and `opts` are those of a find, and may be NULL. */
#ifndef APPSHARD_READ_SCAN_H
#define APPSHARD_READ_SCAN_H

#include "server/status.h"

typedef status_t (*doc_visitor_t)(const bson_t *doc, void *context);
typedef status_t (*batch_visitor_t)(const docs_t *docs, void *context);

MUST_CHECK status_t scan_each(call_t *call, const char *name, const bson_t *filter,
                              const bson_t *opts, doc_visitor_t visit, void *context);

/* A batch is never empty. It has at most `batch_size` documents, and fewer if they are large. */
MUST_CHECK status_t scan_batches(call_t *call, const char *name, const bson_t *filter,
                                 const bson_t *opts, size_t batch_size, batch_visitor_t visit,
                                 void *context);

#endif
