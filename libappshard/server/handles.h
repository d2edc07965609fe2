/* Opens the driver's own objects.
 *
 * Under the preload library, the driver's constructors lead back into libappshard. These functions
 * tell the preload library to stand aside, so they always give a plain object of the driver's. */
#ifndef APPSHARD_SERVER_HANDLES_H
#define APPSHARD_SERVER_HANDLES_H

#include "server/call.h"

/* How long a write waits before it is acknowledged. */
typedef enum {
    DURABILITY_CALLERS,   /* The call's write concern, but at least w: 1. */
    DURABILITY_PRIMARY,   /* w: 1 */
    DURABILITY_JOURNALED, /* w: 1, j: true */
    DURABILITY_MAJORITY,
} durability_t;

/* The caller destroys these five. */
mongoc_collection_t *driver_open_collection(mongoc_client_t *client, const char *database,
                                            const char *name);
mongoc_database_t *driver_open_database(call_t *call); /* It has the call's concerns. */
mongoc_bulk_operation_t *driver_new_bulk(bool ordered);
mongoc_bulk_operation_t *driver_create_bulk(mongoc_collection_t *collection, const bson_t *opts);
mongoc_change_stream_t *driver_watch_client(mongoc_client_t *client, const bson_t *pipeline,
                                            const bson_t *opts);

/* Returns a collection of the call's database with the call's concerns, in the call's arena. Writes
 * on it are always acknowledged, because each step depends on what the last one did. After
 * one of the call's writes has waited out the `wtimeout`, the later ones do not wait. */
mongoc_collection_t *driver_collection(call_t *call, const char *name);
/* The same in any database, and with any durability. */
mongoc_collection_t *driver_collection_with(call_t *call, const char *database, const char *name,
                                            durability_t durability);

/* Whether this thread is inside one of the functions above. */
bool driver_is_opening_handle(void);

#endif
