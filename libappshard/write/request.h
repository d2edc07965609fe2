/* A write of the caller's: one statement or a batch, from whichever public call. */
#ifndef APPSHARD_WRITE_REQUEST_H
#define APPSHARD_WRITE_REQUEST_H

#include "plan/write_plan.h"
#include "write/new_rows.h"

typedef struct {
    const operation_t *ops;
    size_t count;
    bool ordered;
    /* The fields of the command itself, such as let, comment and bypassDocumentValidation. */
    const bson_t *opts;
    /* The inserted documents have ids, but the library has just generated all of them. */
    bool ids_are_ours;

    /* ---- Only the streaming writer sets the rest. ---- */
    insert_mode_t insert_mode;
    void *writer;
    /* Tells of each document that the log has stored, by its position in the request. */
    void (*on_stored)(void *writer, size_t index);
    /* Hands over the rows of a batch that went log first, with the duty to store them and to finish
     * their intents. `rows` lasts only until the function returns. */
    void (*on_rows_due)(void *writer, const new_rows_t *rows);
} write_request_t;

#endif
