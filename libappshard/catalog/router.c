#include "catalog/router.h"

#include "base/lock.h"
#include "catalog/catalog.h"
#include "config/lookup.h"

#include <xxhash.h>

appshard_t *shard_retain(appshard_t *shard)
{
    lock_shared();
    shard->references++;
    unlock_shared();
    return shard;
}

void binding_forget(binding_t *binding)
{
    lock_shared();
    catalog_t *catalog = binding->catalog;
    binding->catalog = NULL;
    map_clear(&binding->provisioned, bson_free);
    unlock_shared();
    catalog_release(catalog);
}

static void destroy_binding(void *value)
{
    binding_t *binding = value;
    binding_forget(binding);
    map_clear(&binding->open_cursors[0], bson_free);
    map_clear(&binding->open_cursors[1], bson_free);
    bson_destroy(binding->behind);
    bson_free((char *)binding->logical);
    bson_free(binding);
}

void shard_release(appshard_t *shard)
{
    if (!shard) {
        return;
    }
    lock_shared();
    const bool last = --shard->references == 0;
    unlock_shared();
    if (last) {
        map_clear(&shard->bindings, destroy_binding);
        config_free(&shard->config);
        bson_free(shard);
    }
}

target_t target_resolve(appshard_t *shard, mongoc_client_t *client, const char *database,
                        const char *name)
{
    const lookup_t found = config_lookup(&shard->config, database, name);
    target_t target = {shard, client, database, name, NULL, found.table};
    if (!found.layout) {
        return target;
    }
    /* One shard may serve clients of several deployments. The hash keeps a password out. */
    const char *uri = client ? mongoc_uri_get_string(mongoc_client_get_uri(client)) : "";
    char *key = bson_strdup_printf("%" PRIx64 " %s.%.*s", (uint64_t)XXH3_64bits(uri, strlen(uri)),
                                   database, (int)found.logical_length, name);
    lock_shared();
    target.binding = map_get(&shard->bindings, key);
    if (!target.binding) {
        target.binding = bson_malloc0(sizeof *target.binding);
        target.binding->configured = found.layout;
        target.binding->logical = bson_strndup(name, found.logical_length);
        map_put(&shard->bindings, key, target.binding);
    }
    unlock_shared();
    bson_free(key);
    return target;
}
