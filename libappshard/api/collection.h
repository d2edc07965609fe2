/* The collection handle, which the public header calls appshard_collection_t. */
#ifndef APPSHARD_API_COLLECTION_H
#define APPSHARD_API_COLLECTION_H

#include "server/call.h"

struct appshard_collection {
    target_t target; /* The handle holds the target, and owns its names. */
    /* The driver's handle under the same name. It holds the concerns, and it serves every call on a
     * collection that shard.ini does not list. */
    mongoc_collection_t *driver;
    bson_t *last_error; /* What appshard_collection_get_last_error() gives, or NULL. */
};

bool collection_is_listed(const appshard_collection_t *collection);
/* Whether a write must come to the library: to be routed, or to be refused for its reserved name.
 */
bool collection_intercepts_writes(const appshard_collection_t *collection);

/* These return concerns that are borrowed from the handle. `read_prefs`, unless it is NULL, takes
 * the place of the handle's own. */
concerns_t collection_concerns(const appshard_collection_t *collection,
                               const mongoc_read_prefs_t *read_prefs);
concerns_t database_concerns(const mongoc_database_t *database,
                             const mongoc_read_prefs_t *read_prefs);

/* Points the handle at another name, as a rename does. It keeps its concerns. */
void collection_retarget(appshard_collection_t *collection, const char *database, const char *name);
void collection_forget_last_error(appshard_collection_t *collection);

#endif
