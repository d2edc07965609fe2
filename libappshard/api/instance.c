/* Makes and destroys routers, and keeps the list of those that the program holds. */
#include "api/instance.h"

#include "api/preload_support.h"
#include "base/lock.h"
#include "config/load.h"
#include "server/handles.h"

/* global_lock() guards the list. */
static appshard_t *live_routers;

/* Returns NULL for a variable that is unset or empty. */
static const char *environment_value(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static appshard_t *router_new(void)
{
    appshard_t *router = bson_malloc0(sizeof *router);
    const char *log_level = environment_value("APPSHARD_LOG");
    router->logs_routes = log_level && strcmp(log_level, "debug") == 0;
    router->references = 1;
    return router;
}

static void add_to_live_routers(appshard_t *router)
{
    global_lock();
    router->next = live_routers;
    live_routers = router;
    global_unlock();
}

static void remove_from_live_routers(appshard_t *router)
{
    global_lock();
    appshard_t **link = &live_routers;
    while (*link != router) {
        link = &(*link)->next;
    }
    *link = router->next;
    global_unlock();
}

appshard_t *appshard_new(const char *path, bson_error_t *error)
{
    if (!path) {
        path = environment_value("APPSHARD_CONFIG");
    }
    if (!path) {
        path = "shard.ini";
    }
    appshard_t *router = router_new();
    if (!config_load(&router->config, path, error)) {
        router_release(router);
        return NULL;
    }
    add_to_live_routers(router);
    return router;
}

appshard_t *appshard_new_from_text(const char *text, bson_error_t *error)
{
    if (!text) {
        text = "";
    }
    appshard_t *router = router_new();
    if (!config_parse(&router->config, "(text)", (const uint8_t *)text, strlen(text), error)) {
        router_release(router);
        return NULL;
    }
    add_to_live_routers(router);
    return router;
}

appshard_t *appshard_preload_new_failing(const bson_error_t *error)
{
    appshard_t *router = appshard_new_from_text("[collection any]\nnamespace = any.*\n", NULL);
    router->config.failure = *error;
    return router;
}

void appshard_destroy(appshard_t *shard)
{
    if (!shard) {
        return;
    }
    remove_from_live_routers(shard);
    router_release(shard);
}

appshard_t *router_retain_sole(void)
{
    appshard_t *router = NULL;
    global_lock();
    if (live_routers && !live_routers->next) {
        /* router_retain() takes the lock itself, so it cannot be used here. */
        router = live_routers;
        router->references++;
    }
    global_unlock();
    return router;
}

const char *appshard_get_path(const appshard_t *shard)
{
    return shard->config.path;
}

const char *appshard_get_uri(const appshard_t *shard)
{
    const char *uri = environment_value("APPSHARD_URI");
    return uri ? uri : shard->config.uri;
}

const char *appshard_version(void)
{
    return APPSHARD_VERSION;
}

bool appshard_preload_wants_driver_handle(void)
{
    return driver_is_opening_handle();
}
