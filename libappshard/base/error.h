/* Sets errors of the library's own domain. */
#ifndef APPSHARD_BASE_ERROR_H
#define APPSHARD_BASE_ERROR_H

#include <appshard.h>

#define ERROR_PREFIX "appshard: "

/* Does nothing where `error` is NULL. The message gets ERROR_PREFIX, and loses any URI that may
 * hold a password. */
void error_set(bson_error_t *error, appshard_error_code_t code, const char *format, ...)
    BSON_GNUC_PRINTF(3, 4);

/* Calls error_set() and evaluates to false, for `return FAIL(...)`. */
#define FAIL(error, code, ...) (error_set((error), (code), __VA_ARGS__), false)

#endif
