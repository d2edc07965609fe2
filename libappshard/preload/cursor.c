/* Forwards the calls on a cursor. */
#include "preload/preload.h"

mongoc_cursor_t *cursor_for_program(appshard_cursor_t *cursor)
{
    mongoc_cursor_t *driver = appshard_preload_unwrap_cursor(cursor);
    if (driver) {
        return driver;
    }
    return proxy_new(cursor);
}

EXPORTED mongoc_cursor_t *mongoc_cursor_clone(const mongoc_cursor_t *cursor)
{
    const appshard_cursor_t *wrapper = proxy_wrapper(cursor);
    if (wrapper) {
        return cursor_for_program(appshard_cursor_clone(wrapper));
    }
    return DRIVER(mongoc_cursor_clone)(cursor);
}

EXPORTED void mongoc_cursor_destroy(mongoc_cursor_t *cursor)
{
    appshard_cursor_t *wrapper = proxy_wrapper(cursor);
    if (wrapper) {
        appshard_cursor_destroy(wrapper);
        bson_free(cursor);
    } else {
        DRIVER(mongoc_cursor_destroy)(cursor);
    }
}

EXPORTED mongoc_cursor_t *mongoc_cursor_new_from_command_reply_with_opts(mongoc_client_t *client,
                                                                         bson_t *reply,
                                                                         const bson_t *opts)
{
    appshard_cursor_t *cursor = appshard_preload_resume_cursor(client, reply, opts);
    return cursor ? proxy_new(cursor)
                  : DRIVER(mongoc_cursor_new_from_command_reply_with_opts)(client, reply, opts);
}

/* To resume, a change stream sends its pipeline again through the client. That pipeline is routed
 * already, so the call counts as the driver's own. */
EXPORTED bool mongoc_change_stream_next(mongoc_change_stream_t *stream, const bson_t **event)
{
    return WITHIN_DRIVER(DRIVER(mongoc_change_stream_next)(stream, event));
}

FORWARD(proxy_wrapper, bool, cursor_next, (mongoc_cursor_t * object, const bson_t **document),
        object, document)
FORWARD(proxy_wrapper, bool, cursor_more, (mongoc_cursor_t * object), object)
FORWARD(proxy_wrapper, const bson_t *, cursor_current, (const mongoc_cursor_t *object), object)
FORWARD(proxy_wrapper, bool, cursor_error, (mongoc_cursor_t * object, bson_error_t *error), object,
        error)
FORWARD(proxy_wrapper, bool, cursor_error_document,
        (mongoc_cursor_t * object, bson_error_t *error, const bson_t **reply), object, error, reply)
FORWARD_VOID(proxy_wrapper, cursor_get_host, (mongoc_cursor_t * object, mongoc_host_list_t *host),
             object, host)
FORWARD(proxy_wrapper, int64_t, cursor_get_id, (const mongoc_cursor_t *object), object)
FORWARD_VOID(proxy_wrapper, cursor_set_batch_size, (mongoc_cursor_t * object, uint32_t batch_size),
             object, batch_size)
FORWARD(proxy_wrapper, uint32_t, cursor_get_batch_size, (const mongoc_cursor_t *object), object)
FORWARD(proxy_wrapper, bool, cursor_set_limit, (mongoc_cursor_t * object, int64_t limit), object,
        limit)
FORWARD(proxy_wrapper, int64_t, cursor_get_limit, (const mongoc_cursor_t *object), object)
FORWARD_VOID(proxy_wrapper, cursor_set_max_await_time_ms,
             (mongoc_cursor_t * object, uint32_t max_await_time_ms), object, max_await_time_ms)
FORWARD(proxy_wrapper, uint32_t, cursor_get_max_await_time_ms, (const mongoc_cursor_t *object),
        object)

#if MONGOC_CHECK_VERSION(1, 28, 0)
FORWARD(proxy_wrapper, bool, cursor_set_server_id, (mongoc_cursor_t * object, uint32_t server_id),
        object, server_id)
FORWARD(proxy_wrapper, uint32_t, cursor_get_server_id, (const mongoc_cursor_t *object), object)
#endif

FORWARD(proxy_wrapper, bool, cursor_set_hint, (mongoc_cursor_t * object, uint32_t server_id),
        object, server_id)
FORWARD(proxy_wrapper, uint32_t, cursor_get_hint, (const mongoc_cursor_t *object), object)

#if MONGOC_MAJOR_VERSION < 2
EXPORTED mongoc_cursor_t *mongoc_cursor_new_from_command_reply(mongoc_client_t *client,
                                                               bson_t *reply, uint32_t server_id)
{
    appshard_cursor_t *cursor = appshard_preload_resume_cursor(client, reply, NULL);
    return cursor ? proxy_new(cursor)
                  : DRIVER(mongoc_cursor_new_from_command_reply)(client, reply, server_id);
}
FORWARD(proxy_wrapper, bool, cursor_is_alive, (const mongoc_cursor_t *object), object)
#endif
