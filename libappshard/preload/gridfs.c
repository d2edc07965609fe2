/* GridFS reaches its two collections by ways that cannot all be seen from outside the driver. */
#include "preload/preload.h"

#include "base/doc.h"

static bool check_unlisted(const char *database, const char *prefix, bson_error_t *error)
{
    static const char *const PARTS[] = {"files", "chunks"};
    const appshard_t *shard = preload_shard();
    bool ok = true;
    for (size_t i = 0; ok && shard && i < COUNT_OF(PARTS); i++) {
        char *name = bson_strdup_printf("%s.%s", prefix ? prefix : "fs", PARTS[i]);
        ok = !appshard_is_listed(shard, database, name) ||
             preload_refuse(error, "GridFS", name, "leave it out of shard.ini");
        bson_free(name);
    }
    return ok;
}

EXPORTED mongoc_gridfs_t *mongoc_client_get_gridfs(mongoc_client_t *client, const char *db,
                                                   const char *prefix, bson_error_t *error)
{
    return check_unlisted(db, prefix, error)
               ? DRIVER(mongoc_client_get_gridfs)(client, db, prefix, error)
               : NULL;
}

EXPORTED mongoc_gridfs_bucket_t *mongoc_gridfs_bucket_new(mongoc_database_t *db, const bson_t *opts,
                                                          const mongoc_read_prefs_t *read_prefs,
                                                          bson_error_t *error)
{
    return check_unlisted(mongoc_database_get_name(db), doc_string(opts, "bucketName"), error)
               ? DRIVER(mongoc_gridfs_bucket_new)(db, opts, read_prefs, error)
               : NULL;
}
