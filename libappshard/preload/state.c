/* Holds the state of the process: the router, the driver's functions and the objects' wrappers. */
#include "preload/preload.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/map.h"

#include <dlfcn.h>
#include <stdatomic.h>

enum { EXIT_OF_WRONG_CONFIGURATION = 3 };

_Thread_local unsigned driver_depth;

static appshard_t *router;
static bson_error_t load_error;
static map_t wrappers;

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

/* A daemon may later change its folder, its root or its user, so the file is read when the library
 * loads. The router is never destroyed, so it outlasts the unloading of a plugin. */
__attribute__((constructor)) static void load_configuration(void)
{
    const char *path = getenv("APPSHARD_CONFIG");
    if (!path || !path[0]) {
        return;
    }
    /* A later driver has functions that this build cannot know of, and so cannot even fail. */
    if (mongoc_get_major_version() != MONGOC_MAJOR_VERSION ||
        mongoc_get_minor_version() > MONGOC_MINOR_VERSION) {
        fprintf(stderr,
                ERROR_PREFIX "the program uses libmongoc %s, whose newer functions would go around "
                             "the layout; this library was built for " MONGOC_VERSION_S
                             ", so build libappshard against %s\n",
                mongoc_get_version(), mongoc_get_version());
        _Exit(EXIT_OF_WRONG_CONFIGURATION);
    }
    router = appshard_new(path, &load_error);
    /* Without a router, calls would bypass the layouts. So a bad configuration fails every call. */
    if (!router) {
        router = appshard_preload_new_failing(&load_error);
    }
}

appshard_t *preload_router(void)
{
    static atomic_bool warned;
    if ((!router || load_error.domain != 0) && !atomic_exchange(&warned, true)) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard", "%s",
                   router ? load_error.message + strlen(ERROR_PREFIX)
                          : "APPSHARD_CONFIG is not set, so no collection is split");
    }
    return router;
}

bool preload_is_configured(void)
{
    return router != NULL;
}

bool preload_refuse(bson_error_t *error, const char *what, const char *name, const char *way_out)
{
    if (error && load_error.domain != 0) {
        *error = load_error;
        return false;
    }
    return FAIL(error, APPSHARD_ERROR_REFUSED, "%s cannot use the logical collection %s; %s", what,
                name, way_out);
}

/* The map takes text keys, so an address is spelled with one letter for every four bits. */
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
    global_lock();
    void *wrapper = map_get(&wrappers, key.text);
    global_unlock();
    return wrapper;
}

bool wrapper_put(const void *object, void *wrapper)
{
    const address_key_t key = key_of(object);
    global_lock();
    const bool is_new = !map_get(&wrappers, key.text);
    if (is_new) {
        map_put(&wrappers, key.text, wrapper);
    }
    global_unlock();
    return is_new;
}

void *wrapper_take(const void *object)
{
    const address_key_t key = key_of(object);
    global_lock();
    void *wrapper = map_take(&wrappers, key.text);
    global_unlock();
    return wrapper;
}

/* A proxy starts with the address of PROXY_TAG, which no object of the driver's can start with. */
typedef struct {
    const void *tag;
    void *wrapper;
} proxy_t;

static const char PROXY_TAG;

void *proxy_new(void *wrapper)
{
    proxy_t *proxy = bson_malloc(sizeof *proxy);
    *proxy = (proxy_t){&PROXY_TAG, wrapper};
    return proxy;
}

void *proxy_wrapper(const void *object)
{
    const void *tag = NULL;
    if (object) {
        memcpy((void *)&tag, object, sizeof tag);
    }
    return tag == &PROXY_TAG ? ((const proxy_t *)object)->wrapper : NULL;
}
