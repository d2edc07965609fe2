#ifndef APPSHARD_BASE_ERROR_H
#define APPSHARD_BASE_ERROR_H

#include <appshard.h>

#define ERROR_PREFIX "appshard: "

/* Sets an error of our own domain, where `error` is not NULL. */
void error_set(bson_error_t *error, appshard_error_code_t code, const char *format, ...)
    BSON_GNUC_PRINTF(3, 4);

/* The same as an expression that is false, for `return FAIL(...)`. */
#define FAIL(error, code, ...) (error_set((error), (code), __VA_ARGS__), false)

#endif
