/* A write's result, in each of the forms that the driver and the server give it. */
#ifndef APPSHARD_API_REPLY_H
#define APPSHARD_API_REPLY_H

#include "plan/operation.h"
#include "write/request.h"

/* The driver's functions differ in the names of their counts. */
typedef enum {
    REPLY_INSERT, /* insertedCount */
    REPLY_UPDATE, /* modifiedCount, matchedCount, upsertedCount and upsertedId */
    REPLY_DELETE, /* deletedCount */
    REPLY_LEGACY, /* nInserted, nMatched and the like, and always writeErrors */
    REPLY_BULK,   /* The same fields, but a write error is reported in the command domain. */
} reply_form_t;

/* Returns the driver's reply to an acknowledged write that ended with `status`. The reply lives in
 * the call's arena. */
const bson_t *reply_of_driver(call_t *call, const write_result_t *result, status_t status,
                              reply_form_t form);

/* Returns the server's reply to an insert, update or delete command. */
const bson_t *reply_of_command(arena_t *arena, const write_result_t *result, operation_kind_t kind);

/* Returns the one error that the driver makes of a result's write errors, which must have some. */
RETURNS_FAILURE status_t reply_write_errors_failure(call_t *call, const write_result_t *result,
                                                    reply_form_t form);

#endif
