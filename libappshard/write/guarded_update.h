/* Applies an update or a delete to documents that were found first, by compare and swap.
 *
 * The search reads each document's guard: its id, partition keys and sort fields. The write then
 * has the precondition that the guard is unchanged. So the library knows which documents it changed
 * and where their rows were, and it can move the documents and sync their rows afterwards. */
#ifndef APPSHARD_WRITE_GUARDED_UPDATE_H
#define APPSHARD_WRITE_GUARDED_UPDATE_H

#include "plan/write_plan.h"
#include "write/predict.h"
#include "write/statement.h"

#define SIZE_FIELD "_appshard_size"

/* An update, delete or find-and-modify, with what follows from it under the call's layout. */
typedef struct {
    const operation_t *op;
    const bson_t *command_opts;
    const bson_t *read_opts; /* The options for the reads that serve it, such as the collation. */
    const bson_t *guard;     /* The expression that the precondition compares. */
    read_plan_t search;
    write_setting_t setting;
    write_plan_t plan;
} modification_t;

modification_t modification_describe(call_t *call, const operation_t *op,
                                     const bson_t *command_opts, const read_plan_t *search);
/* Plans again if the call has since learned that a reshard has begun or ended. */
void modification_keep_current(call_t *call, modification_t *modification);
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
