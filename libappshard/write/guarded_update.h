/* Applies an update or a delete to documents that were found first, by compare and swap.
 *
 * The search reads each document's guard: its id, partition keys and sort fields. The write then
 * has the precondition that the guard is unchanged. So the library knows which documents it changed
 * and where their rows were, and it can move the documents and sync their rows afterwards. */
#ifndef APPSHARD_WRITE_GUARDED_UPDATE_H
#define APPSHARD_WRITE_GUARDED_UPDATE_H

#include "write/modification.h"
#include "write/predict.h"
#include "write/statement.h"

#define SIZE_FIELD "_appshard_size"

/* Returns the options of the search whose results guarded_update_found() takes. With
 * `with_sizes`, each result has its whole document's size in SIZE_FIELD. */
bson_t *guarded_update_find_options(call_t *call, const modification_t *modification,
                                    bool with_sizes);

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
 * upserts if it is asked to. An upsert must be in its transaction already, where it has one. */
MUST_CHECK status_t guarded_update_none(call_t *call, const modification_t *modification,
                                        const destination_t *destination,
                                        const upsert_prediction_t *prediction,
                                        statement_result_t *result);

#endif
