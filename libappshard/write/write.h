/* A write of the caller's: one statement or a batch, from any way in. */
#ifndef APPSHARD_WRITE_WRITE_H
#define APPSHARD_WRITE_WRITE_H

#include "plan/operation.h"
#include "write/query_rows.h"

typedef struct {
    const operation_t *ops;
    size_t count;
    bool ordered;
    /* Fields of the command itself: let, comment, bypassDocumentValidation, maxTimeMS... */
    const bson_t *opts;

    bool ids_are_ours; /* all are new, though the documents have them already */
    /* For the streaming writer, which takes each that the log has stored, to write its rows later.
     */
    void (*take_stored)(void *taker, size_t index, const dirty_doc_t *dirty_doc,
                        int64_t version_before);
    void *taker;
} write_t;

typedef struct {
    int64_t inserted;
    int64_t matched;
    int64_t modified;
    int64_t removed;
    list_t upserted;       /* {index, _id} */
    list_t write_errors;   /* {index, code, errmsg, ...} */
    uint32_t error_domain; /* the first write error's */
    const bson_t *reply;   /* a find-and-modify's */
} write_result_t;

/* The outcome holds what was done, also after a failure. A statement that fails is a write error
 * in it and no failure of the call. */
bool write_run(call_t *call, const write_t *write, write_result_t *outcome);

write_result_t write_result_new(call_t *call);
/* Moves the call's failure to the outcome, as the write error of one statement. */
void write_result_add_error(call_t *call, write_result_t *outcome, size_t index);
/* Fails for a query table that was opened by its own name. */
bool write_check_target(call_t *call);
/* Fails for a new document that some table has no place for. */
bool write_check_document(const layout_t *layout, const bson_t *doc, bson_error_t *error);

#endif
