/* Makes the front's own replies, and words those of MongoDB for a driver that takes the front for a
 * mongos. Each lies in the arena. */
#ifndef APPSHARD_SERVE_REPLIES_H
#define APPSHARD_SERVE_REPLIES_H

#include "base/doc.h"

#include <mongoc/mongoc.h>

#define LABEL_RETRYABLE "RetryableWriteError"
#define LABEL_TRANSIENT "TransientTransactionError"

/* MongoDB's codes, for the errors that the front gives itself. */
typedef enum {
    CODE_INTERNAL_ERROR = 1,
    CODE_BAD_VALUE = 2,
    CODE_HOST_UNREACHABLE = 6,
    CODE_UNAUTHORIZED = 13,
    CODE_PROTOCOL_ERROR = 17,
    CODE_AUTHENTICATION_FAILED = 18,
    CODE_CURSOR_NOT_FOUND = 43,
    CODE_MAX_TIME_EXPIRED = 50,
    CODE_INVALID_OPTIONS = 72,
    CODE_NO_SERVER_FITS = 133,
    CODE_INCOMPLETE_HISTORY = 217,
    CODE_TRANSACTION_TOO_OLD = 225,
    CODE_NO_SUCH_TRANSACTION = 251,
    CODE_DUPLICATE_KEY = 11000,
} code_t;

const bson_t *reply_ok(arena_t *arena);
/* `code` is one of the above, or one of the library's. */
const bson_t *reply_error(arena_t *arena, int32_t code, const char *format, ...)
    BSON_GNUC_PRINTF(3, 4);
/* Returns the reply with this label and no other, or with none if it is NULL. */
const bson_t *reply_with_label(arena_t *arena, const bson_t *reply, const char *label);
/* Returns the reply for what a command function of the driver's, or the library's, has given. */
const bson_t *reply_from_driver(arena_t *arena, const bson_t *given, const bson_error_t *error);
/* Whether MongoDB was out of reach, or changed its primary, so that a driver would try again. */
bool reply_is_unreachable(const bson_t *reply);

#endif
