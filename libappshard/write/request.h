/* A write of the caller's, from whichever public call, and what it has done. api/reply.h turns the
 * result into the driver's and the server's replies. */
#ifndef APPSHARD_WRITE_REQUEST_H
#define APPSHARD_WRITE_REQUEST_H

#include "write/rows.h"

/* How the streaming writer takes part in its own inserts. */
typedef struct {
    insert_mode_t insert_mode;
    void *context;
    /* Tells of each document that the log has stored, by its position in the request. */
    void (*on_stored)(void *context, size_t index);
    /* Hands over the rows of a batch that went log first, with the duty to sync them. Each has its
     * `image`. `rows` lasts only until the function returns. */
    void (*on_rows_due)(void *context, const due_rows_t *rows);
} writer_hooks_t;

typedef struct {
    const operation_t *ops;
    size_t count;
    bool ordered;
    /* The fields of the command itself, such as let, comment and bypassDocumentValidation. */
    const bson_t *opts;
    /* The inserted documents have ids, but the library has just generated all of them. */
    bool ids_are_ours;
    writer_hooks_t writer; /* It is zeroed for any other caller. */
} write_request_t;

typedef struct {
    int64_t inserted;
    int64_t matched;
    int64_t modified;
    int64_t removed;
    list_t upserted;       /* Each entry is {index, _id}. */
    list_t write_errors;   /* Each entry is {index, code, errmsg, ...}. */
    uint32_t error_domain; /* The domain of the first write error. */
    const bson_t *reply;   /* The reply of a find-and-modify. */
} write_result_t;

/* Returns an empty result, which lasts as long as the call. */
write_result_t write_result_new(call_t *call);

/* Adds the id that the statement at `index` has upserted. An id of no type is none. */
void write_result_add_upsert(call_t *call, write_result_t *result, size_t index,
                             const bson_value_t *id);
/* Adds a failure as the write error of the statement at `index`. */
void write_result_add_error(call_t *call, write_result_t *result, size_t index, status_t failure);

/* Whether a write error ends the request. In a transaction it does, whatever the order. */
bool write_stops_at_error(const call_t *call, const write_request_t *request);

#endif
