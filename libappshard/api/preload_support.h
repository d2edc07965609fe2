/* What libappshard exports for libappshard-mongoc alone. The two are released together, and no
 * program may rely on these. */
#ifndef APPSHARD_API_PRELOAD_SUPPORT_H
#define APPSHARD_API_PRELOAD_SUPPORT_H

#include <appshard.h>

#pragma GCC visibility push(default)

/* Whether the handle that this thread is asking the driver for is for a physical collection. */
bool appshard_preload_wants_driver_handle(void);

/* A shard that lists every collection, and fails each call on one with this error. */
appshard_t *appshard_preload_new_failing(const bson_error_t *error);

/* Whether the command names a logical collection. No I/O. */
bool appshard_preload_routes(const appshard_t *shard, const char *database, const bson_t *command);

/* Frees a cursor that only wraps one of the driver's, and gives that; otherwise NULL. */
mongoc_cursor_t *appshard_preload_unwrap_cursor(appshard_cursor_t *cursor);

/* The driver's bulk operation, which holds the same settings. */
const mongoc_bulk_operation_t *appshard_preload_driver_bulk(const appshard_bulk_operation_t *bulk);

/* A cursor that has failed already. `reply` may be NULL. */
appshard_cursor_t *appshard_preload_failed_cursor(const bson_error_t *error, const bson_t *reply);

#pragma GCC visibility pop

#endif
