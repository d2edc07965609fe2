/* Applies an update or a delete to documents that were found first, by compare and swap.
 *
 * The search reads a hash of each document's id, partition keys and sort fields. The write then has
 * the precondition that this hash is unchanged. So the library knows which documents it changed and
 * where their rows were, and it can move the documents and sync their rows afterwards. */
#ifndef APPSHARD_WRITE_GUARDED_UPDATE_H
#define APPSHARD_WRITE_GUARDED_UPDATE_H

#include "write/statement.h"

/* An update, delete or find-and-modify, with what follows from it under the call's layout. */
typedef struct {
    const operation_t *op;
    const bson_t *command_opts;
    const bson_t *read_opts; /* The options for the reads that serve it, such as the collation. */
    const bson_t *hash;      /* The expression that the precondition compares. */
    bool changes_partition_key; /* It may change the partition key of some table. */
    bool may_move;              /* It may change the log's partition key. */
    bool changes_rows;          /* It may change or remove rows of a query table. */
} modification_t;

modification_t modification_describe(call_t *call, const operation_t *op,
                                     const bson_t *command_opts);
/* Returns the options of the search whose results guarded_update_found() takes. */
bson_t *guarded_update_find_options(call_t *call, const modification_t *modification);

/* Each function below adds what it did to the result. Work that an aborted transaction of the
 * library's own has undone is not added. */

/* Changes those of the documents that are still as they were found. All lie in `collection`. */
MUST_CHECK status_t guarded_update_found(call_t *call, const modification_t *modification,
                                         const char *collection, const docs_t *found,
                                         statement_result_t *result);
/* The same for an array of ids, whose documents it reads first. `found` counts those of them that
 * still matched the filter. */
MUST_CHECK status_t guarded_update_ids(call_t *call, const modification_t *modification,
                                       const char *collection, const bson_t *ids, size_t *found,
                                       statement_result_t *result);
/* Sends the statement with a filter that matches nothing, so that the server validates it, and
 * upserts if it is asked to. mongos routes the statement by `id`. */
MUST_CHECK status_t guarded_update_none(call_t *call, const modification_t *modification,
                                        const destination_t *destination, const bson_value_t *id,
                                        statement_result_t *result);

#endif
