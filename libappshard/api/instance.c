/* Destroys routers, and keeps the list of those that the program holds. */
#include "api/instance.h"

#include "api/open_cursors.h"
#include "api/preload_support.h"
#include "base/lock.h"
#include "server/handles.h"

/* global_lock() guards the list. */
static appshard_t *live_routers;

const char *environment_value(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

void add_to_live_routers(appshard_t *router)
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

void appshard_destroy(appshard_t *shard)
{
    if (!shard) {
        return;
    }
    remove_from_live_routers(shard);
    open_cursors_forget(shard);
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

void appshard_use_pool(appshard_t *shard, mongoc_client_pool_t *pool, uint32_t workers)
{
    enum { DEFAULT_WORKERS = 4 };
    workers = workers > 0 ? workers : shard->config.workers;
    shard->pool =
        (read_pool_t){.clients = pool, .workers = workers > 0 ? workers : DEFAULT_WORKERS};
}

void appshard_preload_use_pool(appshard_t *router, mongoc_client_pool_t *pool)
{
    appshard_use_pool(router, pool, 0);
    router->pool.serves_sessions = true;
}

const char *appshard_version(void)
{
    return APPSHARD_VERSION;
}

bool appshard_preload_wants_driver_handle(void)
{
    return driver_is_opening_handle();
}
