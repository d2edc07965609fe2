/* Opens, copies and closes collection handles, and reads and sets their concerns. */
#include "api/collection.h"

#include "catalog/router.h"
#include "config/lookup.h"
#include "server/handles.h"

static void set_concerns(mongoc_collection_t *driver, concerns_t concerns)
{
    mongoc_collection_set_read_prefs(driver, concerns.read_prefs);
    mongoc_collection_set_read_concern(driver, concerns.read_concern);
    mongoc_collection_set_write_concern(driver, concerns.write_concern);
}

static void open_handle(appshard_collection_t *collection, appshard_t *router,
                        mongoc_client_t *client, const char *database, const char *name)
{
    collection->target = target_resolve(router, client, bson_strdup(database), bson_strdup(name));
    collection->driver = driver_open_collection(client, database, name);
}

/* Programs may destroy a handle after its client, so this must not touch the client. */
static void close_handle(const appshard_collection_t *collection)
{
    mongoc_collection_destroy(collection->driver);
    bson_free((char *)collection->target.database);
    bson_free((char *)collection->target.name);
    target_release(&collection->target);
}

appshard_collection_t *appshard_get_collection(appshard_t *shard, mongoc_client_t *client,
                                               const char *database, const char *collection)
{
    appshard_collection_t *handle = bson_malloc0(sizeof *handle);
    open_handle(handle, shard, client, database, collection);
    return handle;
}

appshard_collection_t *appshard_database_get_collection(appshard_t *shard, mongoc_client_t *client,
                                                        mongoc_database_t *database,
                                                        const char *collection)
{
    appshard_collection_t *handle =
        appshard_get_collection(shard, client, mongoc_database_get_name(database), collection);
    set_concerns(handle->driver, database_concerns(database, NULL));
    return handle;
}

appshard_collection_t *appshard_collection_copy(appshard_collection_t *collection)
{
    const target_t *target = &collection->target;
    appshard_collection_t *copy =
        appshard_get_collection(target->router, target->client, target->database, target->name);
    set_concerns(copy->driver, collection_concerns(collection, NULL));
    return copy;
}

void collection_retarget(appshard_collection_t *collection, const char *database, const char *name)
{
    const appshard_collection_t old = *collection;
    open_handle(collection, old.target.router, old.target.client, database, name);
    set_concerns(collection->driver, collection_concerns(&old, NULL));
    close_handle(&old);
}

void appshard_collection_destroy(appshard_collection_t *collection)
{
    if (collection) {
        close_handle(collection);
        bson_destroy(collection->last_error);
        bson_free(collection);
    }
}

bool appshard_is_listed(const appshard_t *shard, const char *database, const char *collection)
{
    return config_lookup(&shard->config, database, collection).layout != NULL;
}

const char *appshard_get_time_field(const appshard_t *shard, const char *database,
                                    const char *collection)
{
    const layout_t *layout = config_lookup(&shard->config, database, collection).layout;
    return layout ? layout->time_field : NULL;
}

const char *appshard_get_key_field(const appshard_t *shard, const char *database,
                                   const char *collection, size_t index)
{
    const layout_t *layout = config_lookup(&shard->config, database, collection).layout;
    for (size_t t = 0; layout && t < layout->tables.count; t++) {
        const strings_t *key = &layout->tables.items[t].key;
        if (index < key->count) {
            return key->items[index];
        }
        index -= key->count;
    }
    return NULL;
}

bool collection_is_listed(const appshard_collection_t *collection)
{
    return collection->target.state != NULL;
}

bool collection_intercepts_writes(const appshard_collection_t *collection)
{
    return collection_is_listed(collection) || collection->target.is_reserved;
}

concerns_t collection_concerns(const appshard_collection_t *collection,
                               const mongoc_read_prefs_t *read_prefs)
{
    const mongoc_collection_t *driver = collection->driver;
    return (concerns_t){read_prefs ? read_prefs : mongoc_collection_get_read_prefs(driver),
                        mongoc_collection_get_read_concern(driver),
                        mongoc_collection_get_write_concern(driver)};
}

concerns_t database_concerns(const mongoc_database_t *database,
                             const mongoc_read_prefs_t *read_prefs)
{
    return (concerns_t){read_prefs ? read_prefs : mongoc_database_get_read_prefs(database),
                        mongoc_database_get_read_concern(database),
                        mongoc_database_get_write_concern(database)};
}

void collection_forget_last_error(appshard_collection_t *collection)
{
    bson_destroy(collection->last_error);
    collection->last_error = NULL;
}

const char *appshard_collection_get_name(appshard_collection_t *collection)
{
    return collection->target.name;
}

const mongoc_read_prefs_t *
appshard_collection_get_read_prefs(const appshard_collection_t *collection)
{
    return mongoc_collection_get_read_prefs(collection->driver);
}

void appshard_collection_set_read_prefs(appshard_collection_t *collection,
                                        const mongoc_read_prefs_t *read_prefs)
{
    mongoc_collection_set_read_prefs(collection->driver, read_prefs);
}

const mongoc_read_concern_t *
appshard_collection_get_read_concern(const appshard_collection_t *collection)
{
    return mongoc_collection_get_read_concern(collection->driver);
}

void appshard_collection_set_read_concern(appshard_collection_t *collection,
                                          const mongoc_read_concern_t *read_concern)
{
    mongoc_collection_set_read_concern(collection->driver, read_concern);
}

const mongoc_write_concern_t *
appshard_collection_get_write_concern(const appshard_collection_t *collection)
{
    return mongoc_collection_get_write_concern(collection->driver);
}

void appshard_collection_set_write_concern(appshard_collection_t *collection,
                                           const mongoc_write_concern_t *write_concern)
{
    mongoc_collection_set_write_concern(collection->driver, write_concern);
}
