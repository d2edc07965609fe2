/* The configuration, the way to the driver, and the objects' wrappers. */
#include "preload/preload.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/map.h"

#include <dlfcn.h>
#include <stdatomic.h>

_Thread_local unsigned driver_depth;

static appshard_t *shard;
static bson_error_t shard_error;
static map_t twins;

function_t driver_function(_Atomic(function_t) *cache, const char *name)
{
    function_t function = atomic_load_explicit(cache, memory_order_relaxed);
    if (!function) {
        const void *address = dlsym(RTLD_NEXT, name);
        memcpy((void *)&function, (const void *)&address, sizeof function);
        atomic_store_explicit(cache, function, memory_order_relaxed);
    }
    return function;
}

/* At the start, since a daemon may later change its folder, its root or its user. The shard is
 * never destroyed, so it outlasts the unloading of a plugin. */
__attribute__((constructor)) static void load_configuration(void)
{
    const char *path = getenv("APPSHARD_CONFIG");
    if (!path || !path[0]) {
        return;
    }
    if (mongoc_get_major_version() == MONGOC_MAJOR_VERSION) {
        shard = appshard_new(path, &shard_error);
    } else {
        error_set(&shard_error, APPSHARD_ERROR_CONFIG,
                  "the program uses libmongoc %s; build libappshard against that version",
                  mongoc_get_version());
    }
    shard = shard ? shard : appshard_preload_new_failing(&shard_error);
}

appshard_t *preload_shard(void)
{
    static atomic_bool told;
    if ((!shard || shard_error.domain != 0) && !atomic_exchange(&told, true)) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard", "%s",
                   shard ? shard_error.message + strlen(ERROR_PREFIX)
                         : "APPSHARD_CONFIG is not set, so no collection is split");
    }
    return shard;
}

bool preload_refuse(bson_error_t *error, const char *what, const char *name, const char *way_out)
{
    if (error && shard_error.domain != 0) {
        *error = shard_error;
        return false;
    }
    return FAIL(error, APPSHARD_ERROR_REFUSED, "%s cannot use the logical collection %s; %s", what,
                name, way_out);
}

typedef struct {
    char text[2 * sizeof(uintptr_t) + 1];
} address_key_t;

static address_key_t key_of(const void *object)
{
    address_key_t key = {{0}};
    char *digit = key.text;
    for (uintptr_t rest = (uintptr_t)object; rest != 0; rest /= 16) {
        *digit++ = (char)('a' + rest % 16);
    }
    return key;
}

void *wrapper_get(const void *object)
{
    const address_key_t key = key_of(object);
    lock_shared();
    void *wrapper = map_get(&twins, key.text);
    unlock_shared();
    return wrapper;
}

bool wrapper_put(const void *object, void *wrapper)
{
    const address_key_t key = key_of(object);
    lock_shared();
    const bool is_new = !map_get(&twins, key.text);
    if (is_new) {
        map_put(&twins, key.text, wrapper);
    }
    unlock_shared();
    return is_new;
}

void *wrapper_take(const void *object)
{
    const address_key_t key = key_of(object);
    lock_shared();
    void *wrapper = map_take(&twins, key.text);
    unlock_shared();
    return wrapper;
}

typedef struct {
    const void *mark;
    void *wrapper;
} proxy_t;

static const char PROXY_MARK;

void *proxy_new(void *wrapper)
{
    proxy_t *proxy = bson_malloc(sizeof *proxy);
    *proxy = (proxy_t){&PROXY_MARK, wrapper};
    return proxy;
}

void *proxy_wrapper(const void *object)
{
    const void *mark = NULL;
    if (object) {
        memcpy((void *)&mark, object, sizeof mark);
    }
    return mark == &PROXY_MARK ? ((const proxy_t *)object)->wrapper : NULL;
}
