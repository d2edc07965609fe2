/* A write of the caller's: one statement or a batch, from whichever public call. */
#ifndef APPSHARD_WRITE_REQUEST_H
#define APPSHARD_WRITE_REQUEST_H

#include "plan/operation.h"
#include "write/dirty_doc.h"

/* Takes a document that the log has stored. `index` is its position in the request, and
 * `version_before` is for new_rows_t. `doc` lasts only until the function returns. */
typedef void (*on_stored_t)(void *context, size_t index, const dirty_doc_t *doc,
                            int64_t version_before);

typedef struct {
    const operation_t *ops;
    size_t count;
    bool ordered;
    /* The fields of the command itself, such as let, comment and bypassDocumentValidation. */
    const bson_t *opts;
    /* The inserted documents have ids, but the library has just generated all of them. */
    bool ids_are_ours;
    /* The streaming writer sets this, and writes the rows of the stored documents itself. */
    on_stored_t on_stored;
    void *on_stored_context;
} write_request_t;

#endif
