#include "exec/shard.h"

#include "api/preload_support.h"
#include "base/error.h"
#include "base/lock.h"
#include "exec/catalog.h"

#include <xxhash.h>

static appshard_t *open_shards;

static appshard_t *finish_new(appshard_t *shard, bool ok)
{
    const char *level = getenv("APPSHARD_LOG");
    shard->logs_routes = level && strcmp(level, "debug") == 0;
    shard->references = 1;
    if (!ok) {
        shard_release(shard);
        return NULL;
    }
    lock_shared();
    shard->next = open_shards;
    open_shards = shard;
    unlock_shared();
    return shard;
}

appshard_t *appshard_new(const char *path, bson_error_t *error)
{
    if (!path) {
        path = getenv("APPSHARD_CONFIG");
        path = path && path[0] ? path : "shard.ini";
    }
    appshard_t *shard = bson_malloc0(sizeof *shard);
    return finish_new(shard, config_load(&shard->config, path, error));
}

appshard_t *appshard_new_from_text(const char *text, bson_error_t *error)
{
    appshard_t *shard = bson_malloc0(sizeof *shard);
    text = text ? text : "";
    return finish_new(
        shard, config_parse(&shard->config, "(text)", (const uint8_t *)text, strlen(text), error));
}

appshard_t *appshard_preload_new_failing(const bson_error_t *error)
{
    appshard_t *shard = appshard_new_from_text("[collection any]\nnamespace = any.*\n", NULL);
    shard->config.failure = *error;
    return shard;
}

void appshard_destroy(appshard_t *shard)
{
    if (!shard) {
        return;
    }
    lock_shared();
    appshard_t **link = &open_shards;
    while (*link != shard) {
        link = &(*link)->next;
    }
    *link = shard->next;
    unlock_shared();
    shard_release(shard);
}

const char *appshard_get_path(const appshard_t *shard)
{
    return shard->config.path;
}

const char *appshard_get_uri(const appshard_t *shard)
{
    const char *uri = getenv("APPSHARD_URI");
    return uri && uri[0] ? uri : shard->config.uri;
}

const char *appshard_version(void)
{
    return APPSHARD_VERSION;
}

appshard_t *shard_retain(appshard_t *shard)
{
    lock_shared();
    shard->references++;
    unlock_shared();
    return shard;
}

appshard_t *shard_sole(void)
{
    lock_shared();
    appshard_t *shard = open_shards && !open_shards->next ? open_shards : NULL;
    if (shard) {
        shard->references++;
    }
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
