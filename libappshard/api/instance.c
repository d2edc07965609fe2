#include "api/instance.h"

#include "api/preload_support.h"
#include "base/lock.h"
#include "config/load.h"
#include "server/commands.h"

static appshard_t *open_shards;

static appshard_t *finish_new(appshard_t *shard, bool ok)
{
    const char *level = getenv("APPSHARD_LOG");
    shard->logs_routes = level && strcmp(level, "debug") == 0;
    shard->references = 1;
    if (!ok) {
        router_release(shard);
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
    router_release(shard);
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

appshard_t *router_sole(void)
{
    lock_shared();
    appshard_t *shard = open_shards && !open_shards->next ? open_shards : NULL;
    if (shard) {
        shard->references++;
    }
    unlock_shared();
    return shard;
}

bool appshard_preload_wants_driver_handle(void)
{
    return driver_is_opening_handle();
}
