/* What a write has done. api/reply.h turns it into the driver's and the server's replies. */
#ifndef APPSHARD_WRITE_RESULT_H
#define APPSHARD_WRITE_RESULT_H

#include "server/status.h"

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
/* The same for an entry of the server's own `writeErrors`. */
void write_result_add_server_error(call_t *call, write_result_t *result, size_t index,
                                   const bson_t *write_error, uint32_t domain);

#endif
