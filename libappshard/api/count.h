/* The functions that count documents, each by way of a raw command. */
#ifndef APPSHARD_API_COUNT_H
#define APPSHARD_API_COUNT_H

#include <appshard.h>

/* Runs a read command, and returns the number at `path` in its reply, or -1 after a failure.
 * `opts`, `read_prefs`, `reply` and `error` may be NULL. */
int64_t count_by_command(appshard_collection_t *collection, const bson_t *command, const char *path,
                         const bson_t *opts, const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                         bson_error_t *error);

#endif
