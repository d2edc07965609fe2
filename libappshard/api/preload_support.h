/* What libappshard exports for libappshard-mongoc and the command alone. They are released
 * together, and no program may rely on these. */
#ifndef APPSHARD_API_PRELOAD_SUPPORT_H
#define APPSHARD_API_PRELOAD_SUPPORT_H

#include <appshard.h>

#pragma GCC visibility push(default)

/* Whether libappshard itself is asking the driver for a handle on this thread. The preload library
 * must then give the driver's own object, and no wrapper. */
bool appshard_preload_wants_driver_handle(void);

/* Returns a router that lists every collection, and fails each call on one with this error. */
appshard_t *appshard_preload_new_failing(const bson_error_t *error);

/* Whether libappshard must run the command itself; see command_is_routed(). It does no I/O. */
bool appshard_preload_routes(const appshard_t *router, const char *database, const bson_t *command);

/* As appshard_use_pool(), for a program none of whose sessions reads at a snapshot. */
void appshard_preload_use_pool(appshard_t *router, mongoc_client_pool_t *pool);

/* If the cursor only wraps one of the driver's, this frees the wrapper and returns the driver's.
 * Otherwise it returns NULL, and the cursor stays as it is. */
mongoc_cursor_t *appshard_preload_unwrap_cursor(appshard_cursor_t *cursor);

/* Returns the driver's bulk operation that holds the same settings. `bulk` still owns it. */
const mongoc_bulk_operation_t *appshard_preload_driver_bulk(const appshard_bulk_operation_t *bulk);

/* Returns a cursor that has already failed. `reply` may be NULL. */
appshard_cursor_t *appshard_preload_failed_cursor(const bson_error_t *error, const bson_t *reply);

/* Returns the library's cursor that the reply of a raw command stands for, and then takes over the
 * reply. It returns NULL where the cursor is the server's own. */
appshard_cursor_t *appshard_preload_resume_cursor(mongoc_client_t *client, bson_t *reply,
                                                  const bson_t *opts);

#pragma GCC visibility pop

#endif
