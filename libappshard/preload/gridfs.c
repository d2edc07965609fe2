/* Refuses GridFS on a logical collection. The driver uses a bucket's two collections in ways that
 * cannot all be intercepted, so some calls would miss the layout. */
#include "preload/preload.h"

#include "base/doc.h"

static bool check_unlisted(const char *database, const char *prefix, bson_error_t *error)
{
    static const char *const PARTS[] = {"files", "chunks"};
    const appshard_t *router = preload_router();
    if (!router) {
        return true;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(PARTS); i++) {
        char *name = bson_strdup_printf("%s.%s", prefix ? prefix : "fs", PARTS[i]);
        if (appshard_is_listed(router, database, name)) {
            ok = preload_refuse(error, "GridFS", name, "leave it out of shard.ini");
        }
        bson_free(name);
    }
    return ok;
}

EXPORTED mongoc_gridfs_t *mongoc_client_get_gridfs(mongoc_client_t *client, const char *db,
                                                   const char *prefix, bson_error_t *error)
{
    if (!check_unlisted(db, prefix, error)) {
        return NULL;
    }
    return DRIVER(mongoc_client_get_gridfs)(client, db, prefix, error);
}

EXPORTED mongoc_gridfs_bucket_t *mongoc_gridfs_bucket_new(mongoc_database_t *db, const bson_t *opts,
                                                          const mongoc_read_prefs_t *read_prefs,
                                                          bson_error_t *error)
{
    if (!check_unlisted(mongoc_database_get_name(db), doc_string(opts, "bucketName"), error)) {
        return NULL;
    }
    return DRIVER(mongoc_gridfs_bucket_new)(db, opts, read_prefs, error);
}
