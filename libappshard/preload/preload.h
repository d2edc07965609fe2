/* libappshard under the driver's own names.
 *
 * A collection or a database that the program gets is the driver's own object, with a wrapper in a
 * side table; a cursor or a bulk operation is a proxy. What has neither is the driver's or
 * libappshard's own, and goes to the driver. That is how calls may re-enter. */
#ifndef APPSHARD_PRELOAD_PRELOAD_H
#define APPSHARD_PRELOAD_PRELOAD_H

#include "api/preload_support.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define EXPORTED __attribute__((visibility("default")))

typedef void (*function_t)(void);
function_t driver_function(_Atomic(function_t) *cache, const char *name);

/* The driver's own function of a name that this library defines too. */
#define DRIVER(name)                                                                               \
    __extension__({                                                                                \
        static _Atomic(function_t) cache_;                                                         \
        (__typeof__(&(name)))driver_function(&cache_, #name);                                      \
    })

/* The driver calls its own exported functions, with names and commands that are placed already.
 * While this is above 0, the thread is within such a call. */
extern _Thread_local unsigned driver_depth;

#define WITHIN_DRIVER(call)                                                                        \
    __extension__({                                                                                \
        driver_depth++;                                                                            \
        __typeof__(call) result_ = (call);                                                         \
        driver_depth--;                                                                            \
        result_;                                                                                   \
    })

/* The shard of $APPSHARD_CONFIG; NULL where that is not set, and all passes through. */
appshard_t *preload_shard(void);

/* Fills the error for something that cannot be done on a logical collection. Returns false. */
bool preload_refuse(bson_error_t *error, const char *what, const char *name, const char *way_out);

/* The side table, from the driver's objects to what is kept of each. Putting keeps an entry that
 * is there, and says whether it made one. */
void *wrapper_get(const void *object);
bool wrapper_put(const void *object, void *wrapper);
void *wrapper_take(const void *object);

/* Gives a new handle of the driver's its wrapper, and returns it. */
mongoc_collection_t *collection_adopt(mongoc_collection_t *handle, appshard_collection_t *wrapper);

/* A proxy starts with an address that no object of the driver's starts with. */
void *proxy_new(void *wrapper);
/* NULL for NULL, and for an object of the driver's. */
void *proxy_wrapper(const void *object);

mongoc_cursor_t *cursor_for_program(appshard_cursor_t *cursor);

/* Defines mongoc_NAME, which calls appshard_NAME where `object` has a wrapper. The last arguments
 * are the parameters' names, from `object` on. */
#define FORWARD(find_wrapper, type, name, parameters, ...)                                         \
    EXPORTED type mongoc_##name parameters                                                         \
    {                                                                                              \
        void *wrapper = find_wrapper(object);                                                      \
        return wrapper ? appshard_##name(WITH_WRAPPER(__VA_ARGS__))                                \
                       : WITHIN_DRIVER(DRIVER(mongoc_##name)(__VA_ARGS__));                        \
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

/* The arguments with `wrapper` in the place of `object`. */
#define WITH_WRAPPER(...) WRAPPER_FOR_##__VA_ARGS__
#define WRAPPER_FOR_object wrapper

#endif
