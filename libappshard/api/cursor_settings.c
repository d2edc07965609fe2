/* A cursor's options, and what it tells of its server. */
#include "api/cursor.h"

/* The driver's cursor that is being read now, or NULL. */
static mongoc_cursor_t *inner(const appshard_cursor_t *cursor)
{
    return cursor->stream ? stream_cursor(cursor->stream) : cursor->plain;
}

static bool is_unstarted(const appshard_cursor_t *cursor)
{
    return cursor->state == CURSOR_NEW || cursor->state == CURSOR_CHECKED;
}

/* As in the driver, a setter does not replace an option that was given in another type. */
static bool set_option(appshard_cursor_t *cursor, const bson_t *option)
{
    const char *name = doc_first_key(option);
    const bson_type_t given = doc_value(cursor->op.opts, name).value_type;
    if (given != BSON_TYPE_EOD && given != doc_value(option, name).value_type) {
        return false;
    }
    bson_t *opts = doc_except(&cursor->call.call_arena, cursor->op.opts, NAMES(name));
    bson_concat(opts, option);
    cursor->op.opts = opts;
    return true;
}

static bool set_number(appshard_cursor_t *cursor, const char *name, int64_t number)
{
    return set_option(cursor, DOC(&cursor->call.call_arena, BCON_UTF8(name), BCON_INT64(number)));
}

void appshard_cursor_set_batch_size(appshard_cursor_t *cursor, uint32_t batch_size)
{
    if (inner(cursor)) {
        mongoc_cursor_set_batch_size(inner(cursor), batch_size);
    }
    if (!cursor->plain && batch_size != appshard_cursor_get_batch_size(cursor)) {
        set_number(cursor, "batchSize", batch_size);
    }
}

uint32_t appshard_cursor_get_batch_size(const appshard_cursor_t *cursor)
{
    return cursor->plain ? mongoc_cursor_get_batch_size(cursor->plain)
                         : (uint32_t)doc_int(cursor->op.opts, "batchSize");
}

bool appshard_cursor_set_limit(appshard_cursor_t *cursor, int64_t limit)
{
    if (cursor->plain) {
        return mongoc_cursor_set_limit(cursor->plain, limit);
    }
    return is_unstarted(cursor) &&
           set_number(cursor, "limit", imaxabs(BSON_MAX(limit, -INT64_MAX))) &&
           (limit >= 0 ||
            set_option(cursor, DOC(&cursor->call.call_arena, "singleBatch", BCON_BOOL(true))));
}

int64_t appshard_cursor_get_limit(const appshard_cursor_t *cursor)
{
    if (cursor->plain) {
        return mongoc_cursor_get_limit(cursor->plain);
    }
    const int64_t limit = doc_int(cursor->op.opts, "limit");
    return limit > 0 && doc_flag(cursor->op.opts, "singleBatch") ? -limit : limit;
}

#if MONGOC_CHECK_VERSION(1, 28, 0)
#define driver_cursor_set_server_id mongoc_cursor_set_server_id
#define driver_cursor_get_server_id mongoc_cursor_get_server_id
#else
#define driver_cursor_set_server_id mongoc_cursor_set_hint
#define driver_cursor_get_server_id mongoc_cursor_get_hint
#endif

bool appshard_cursor_set_server_id(appshard_cursor_t *cursor, uint32_t server_id)
{
    if (cursor->plain) {
        return driver_cursor_set_server_id(cursor->plain, server_id);
    }
    return server_id != 0 && appshard_cursor_get_server_id(cursor) == 0 &&
           set_number(cursor, "serverId", server_id);
}

/* A small answer comes from the primary without a cursor of the driver's. NULL for any other. */
static mongoc_server_description_t *server_of_small_answer(const appshard_cursor_t *cursor)
{
    return cursor->stream && !inner(cursor) && !call_failed(&cursor->call)
               ? mongoc_client_select_server(cursor->call.target.client, true, NULL, NULL)
               : NULL;
}

uint32_t appshard_cursor_get_server_id(const appshard_cursor_t *cursor)
{
    mongoc_server_description_t *server = server_of_small_answer(cursor);
    const uint32_t id = server ? mongoc_server_description_id(server)
                               : (uint32_t)doc_int(cursor->op.opts, "serverId");
    mongoc_server_description_destroy(server);
    return inner(cursor) ? driver_cursor_get_server_id(inner(cursor)) : id;
}

void appshard_cursor_set_max_await_time_ms(appshard_cursor_t *cursor, uint32_t max_await_time_ms)
{
    if (cursor->plain) {
        mongoc_cursor_set_max_await_time_ms(cursor->plain, max_await_time_ms);
    } else if (is_unstarted(cursor)) {
        set_number(cursor, "maxAwaitTimeMS", max_await_time_ms);
    }
}

uint32_t appshard_cursor_get_max_await_time_ms(const appshard_cursor_t *cursor)
{
    return cursor->plain ? mongoc_cursor_get_max_await_time_ms(cursor->plain)
                         : (uint32_t)doc_int(cursor->op.opts, "maxAwaitTimeMS");
}

void appshard_cursor_get_host(appshard_cursor_t *cursor, mongoc_host_list_t *host)
{
    memset(host, 0, sizeof *host);
    if (inner(cursor)) {
        mongoc_cursor_get_host(inner(cursor), host);
    }
    mongoc_server_description_t *server = server_of_small_answer(cursor);
    if (server) {
        *host = *mongoc_server_description_host(server);
        host->next = NULL;
    }
    mongoc_server_description_destroy(server);
}

int64_t appshard_cursor_get_id(const appshard_cursor_t *cursor)
{
    return inner(cursor) ? mongoc_cursor_get_id(inner(cursor)) : 0;
}

bool appshard_cursor_set_hint(appshard_cursor_t *cursor, uint32_t server_id)
{
    return appshard_cursor_set_server_id(cursor, server_id);
}

uint32_t appshard_cursor_get_hint(const appshard_cursor_t *cursor)
{
    return appshard_cursor_get_server_id(cursor);
}
