/* libappshard-mongoc defines the driver's own functions, so that an unchanged program uses
 * libappshard. Each one passes the call to the object's wrapper, which is its libappshard handle,
 * or to the driver if the object has none.
 *
 * A collection or a database that the program gets is the driver's own object, and a side table
 * leads to its wrapper. A cursor or a bulk operation is a proxy that holds its wrapper. The objects
 * that the driver and libappshard make for themselves have no wrapper. So when their calls come
 * back through these functions, they go to the driver and do not recurse. */
#ifndef APPSHARD_PRELOAD_PRELOAD_H
#define APPSHARD_PRELOAD_PRELOAD_H

#include "api/preload_support.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define EXPORTED __attribute__((visibility("default")))

typedef void (*function_t)(void);
/* Serves DRIVER: looks the name up in the libraries after this one, and caches the result. */
function_t driver_function(_Atomic(function_t) *cache, const char *name);

/* Evaluates to the driver's own function of a name that this library defines too. */
#define DRIVER(name)                                                                               \
    __extension__({                                                                                \
        static _Atomic(function_t) cache_;                                                         \
        (__typeof__(&(name)))driver_function(&cache_, #name);                                      \
    })

/* The driver calls its own exported functions, with names and commands that are routed already and
 * must not be routed again. While this is above 0, the thread is inside the driver. */
extern _Thread_local unsigned driver_depth;

/* Evaluates a call with `driver_depth` raised. */
#define WITHIN_DRIVER(call)                                                                        \
    __extension__({                                                                                \
        driver_depth++;                                                                            \
        __typeof__(call) result_ = (call);                                                         \
        driver_depth--;                                                                            \
        result_;                                                                                   \
    })

/* Returns the router for $APPSHARD_CONFIG. Where that is not set it returns NULL, and all calls
 * pass through. The first call logs a warning if the variable is not set or the file is bad. */
appshard_t *preload_router(void);
/* Whether that router exists. This logs nothing. */
bool preload_is_configured(void);

/* Sets the error for something that cannot be done on a logical collection, and returns false. If
 * the configuration did not load, it reports that error instead. */
bool preload_refuse(bson_error_t *error, const char *what, const char *name, const char *way_out);

/* The side table maps the driver's objects to their wrappers, and is safe for threads.
 * wrapper_put() leaves an existing entry as it is, and returns whether it made one. wrapper_take()
 * removes the entry. An object without an entry gives NULL. */
void *wrapper_get(const void *object);
bool wrapper_put(const void *object, void *wrapper);
void *wrapper_take(const void *object);

/* Gives a driver's handle its wrapper, and returns the handle. It takes over the wrapper, and
 * destroys it if the handle has one already. */
mongoc_collection_t *collection_attach_wrapper(mongoc_collection_t *handle,
                                               appshard_collection_t *wrapper);

/* Returns a proxy for the wrapper. The caller frees it with bson_free(). */
void *proxy_new(void *wrapper);
/* Returns the wrapper of a proxy. Returns NULL for NULL, and for an object of the driver's. */
void *proxy_wrapper(const void *object);

/* Takes over the cursor, and returns what the program gets: the driver's cursor if it only wraps
 * one, and otherwise a proxy. */
mongoc_cursor_t *cursor_for_program(appshard_cursor_t *cursor);

/* Defines mongoc_NAME, which calls appshard_NAME where `object` has a wrapper. The last arguments
 * are the parameters' names, from `object` on. */
#define FORWARD(find_wrapper, type, name, parameters, ...)                                         \
    EXPORTED type mongoc_##name parameters                                                         \
    {                                                                                              \
        void *wrapper = find_wrapper(object);                                                      \
        if (wrapper) {                                                                             \
            return appshard_##name(WITH_WRAPPER(__VA_ARGS__));                                     \
        }                                                                                          \
        return WITHIN_DRIVER(DRIVER(mongoc_##name)(__VA_ARGS__));                                  \
    }

#define FORWARD_VOID(find_wrapper, name, parameters, ...)                                          \
    EXPORTED void mongoc_##name parameters                                                         \
    {                                                                                              \
        void *wrapper = find_wrapper(object);                                                      \
        if (wrapper) {                                                                             \
            appshard_##name(WITH_WRAPPER(__VA_ARGS__));                                            \
        } else {                                                                                   \
            DRIVER(mongoc_##name)(__VA_ARGS__);                                                    \
        }                                                                                          \
    }

/* Gives the arguments with `wrapper` in the place of `object`. The pasting turns the first of them
 * into the macro below. */
#define WITH_WRAPPER(...) WRAPPER_FOR_##__VA_ARGS__
#define WRAPPER_FOR_object wrapper

#endif
