/* A change that is pinned to documents which were found first, with all that must follow it. */
#ifndef APPSHARD_WRITE_GUARDED_UPDATE_H
#define APPSHARD_WRITE_GUARDED_UPDATE_H

#include "write/statement.h"

/* What is known of a change before any document is. */
typedef struct {
    const operation_t *op;
    const bson_t *command_opts;
    const bson_t *read_opts; /* for the reads that serve it: collation, let... */
    const bson_t *guard;     /* the expression whose value pins a document as it was found */
    bool places;             /* it may change a field that places documents in any table */
    bool moves;              /* it may change one that places them in the log */
    bool has_rows;           /* query rows must follow it */
} change_t;

change_t change_describe(call_t *call, const operation_t *op, const bson_t *command_opts);
/* The options of the find whose results pinned_apply() takes. */
bson_t *pinned_find_options(call_t *call, const change_t *change);

/* Changes those of the documents that are still as they were found, in one transaction with the
 * query tables. All lie in the one collection. */
bool pinned_apply(call_t *call, const change_t *change, const char *collection, const docs_t *found,
                  statement_result_t *result);
/* The same for documents of which only the ids are known. `found` counts those that still match. */
bool pinned_apply_to_ids(call_t *call, const change_t *change, const char *collection,
                         const bson_t *ids, size_t *found, statement_result_t *result);
/* Sends the change so that it matches nothing: the server checks it, and upserts if asked to.
 * `id` is for mongos to route it by. */
bool pinned_apply_to_none(call_t *call, const change_t *change, const destination_t *destination,
                          const bson_value_t *id, statement_result_t *result);

#endif
