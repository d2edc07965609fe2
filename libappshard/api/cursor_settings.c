/* A cursor's options, and what it tells of its server. */
#include "api/cursor.h"
#include "server/driver_quirks.h"

/* Returns the driver's cursor that is being read, or NULL. */
static mongoc_cursor_t *driver_cursor(const appshard_cursor_t *cursor)
{
    return cursor->stream ? stream_cursor(cursor->stream) : cursor->driver;
}

static bool is_unstarted(const appshard_cursor_t *cursor)
{
    return cursor->state == CURSOR_NEW || cursor->state == CURSOR_CHECKED;
}

/* Sets the one field of `option`, and returns whether it did. As in the driver, it does not replace
 * an option that the caller gave in another type. */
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
    mongoc_cursor_t *reading = driver_cursor(cursor);
    if (reading) {
        mongoc_cursor_set_batch_size(reading, batch_size);
    }
    cursor->call.raw_cursor.batch_size = batch_size;
    if (!cursor->driver && batch_size != appshard_cursor_get_batch_size(cursor)) {
        set_number(cursor, "batchSize", batch_size);
    }
}

uint32_t appshard_cursor_get_batch_size(const appshard_cursor_t *cursor)
{
    if (cursor->driver) {
        return mongoc_cursor_get_batch_size(cursor->driver);
    }
    return (uint32_t)doc_int(cursor->op.opts, "batchSize");
}

/* As in the driver, a negative limit stands for a positive one with `singleBatch`. */
bool appshard_cursor_set_limit(appshard_cursor_t *cursor, int64_t limit)
{
    if (cursor->driver) {
        return mongoc_cursor_set_limit(cursor->driver, limit);
    }
    if (!is_unstarted(cursor)) {
        return false;
    }
    if (limit >= 0) {
        return set_number(cursor, "limit", limit);
    }
    /* INT64_MIN cannot be negated. */
    if (!set_number(cursor, "limit", -BSON_MAX(limit, -INT64_MAX))) {
        return false;
    }
    return set_option(cursor, DOC(&cursor->call.call_arena, "singleBatch", BCON_BOOL(true)));
}

int64_t appshard_cursor_get_limit(const appshard_cursor_t *cursor)
{
    if (cursor->driver) {
        return mongoc_cursor_get_limit(cursor->driver);
    }
    const int64_t limit = doc_int(cursor->op.opts, "limit");
    return limit > 0 && doc_flag(cursor->op.opts, "singleBatch") ? -limit : limit;
}

void appshard_cursor_set_max_await_time_ms(appshard_cursor_t *cursor, uint32_t max_await_time_ms)
{
    if (cursor->driver) {
        mongoc_cursor_set_max_await_time_ms(cursor->driver, max_await_time_ms);
    } else if (is_unstarted(cursor)) {
        set_number(cursor, "maxAwaitTimeMS", max_await_time_ms);
    }
}

uint32_t appshard_cursor_get_max_await_time_ms(const appshard_cursor_t *cursor)
{
    if (cursor->driver) {
        return mongoc_cursor_get_max_await_time_ms(cursor->driver);
    }
    return (uint32_t)doc_int(cursor->op.opts, "maxAwaitTimeMS");
}

bool appshard_cursor_set_server_id(appshard_cursor_t *cursor, uint32_t server_id)
{
    if (cursor->driver) {
        return driver_cursor_set_server_id(cursor->driver, server_id);
    }
    if (server_id == 0 || appshard_cursor_get_server_id(cursor) != 0) {
        return false;
    }
    return set_number(cursor, "serverId", server_id);
}

/* A stream that has no cursor of the driver's reads from the server that its call has chosen, or
 * else from the primary. This returns that server, for the caller to destroy. It returns NULL if
 * the cursor has no stream, or has failed. */
static mongoc_server_description_t *single_batch_server(const appshard_cursor_t *cursor)
{
    if (!cursor->stream || cursor->status) {
        return NULL;
    }
    if (cursor->call.server_id) {
        return mongoc_client_get_server_description(
            cursor->call.target.client, (uint32_t)doc_int(cursor->call.server_id, "serverId"));
    }
    return mongoc_client_select_server(cursor->call.target.client, true, NULL, NULL);
}

uint32_t appshard_cursor_get_server_id(const appshard_cursor_t *cursor)
{
    const mongoc_cursor_t *reading = driver_cursor(cursor);
    if (reading) {
        return driver_cursor_get_server_id(reading);
    }
    mongoc_server_description_t *server = single_batch_server(cursor);
    if (!server) {
        return (uint32_t)doc_int(cursor->op.opts, "serverId");
    }
    const uint32_t id = mongoc_server_description_id(server);
    mongoc_server_description_destroy(server);
    return id;
}

void appshard_cursor_get_host(appshard_cursor_t *cursor, mongoc_host_list_t *host)
{
    memset(host, 0, sizeof *host);
    mongoc_cursor_t *reading = driver_cursor(cursor);
    if (reading) {
        mongoc_cursor_get_host(reading, host);
        return;
    }
    mongoc_server_description_t *server = single_batch_server(cursor);
    if (server) {
        *host = *mongoc_server_description_host(server);
        host->next = NULL;
        mongoc_server_description_destroy(server);
    }
}

/* Programs take an id of 0 to mean that the cursor needs neither the server nor its session any
 * more. So between two of its finds, a cursor has an id that stands for no cursor of the server's.
 */
int64_t appshard_cursor_get_id(const appshard_cursor_t *cursor)
{
    if (cursor->raw_id != 0) {
        return cursor->state == CURSOR_DONE ? 0 : cursor->raw_id;
    }
    const mongoc_cursor_t *reading = driver_cursor(cursor);
    const int64_t id = reading ? mongoc_cursor_get_id(reading) : 0;
    const bool goes_on =
        cursor->state == CURSOR_OPEN && cursor->stream && stream_sends_many_finds(cursor->stream);
    return id == 0 && goes_on ? INT64_MAX : id;
}

bool appshard_cursor_set_hint(appshard_cursor_t *cursor, uint32_t server_id)
{
    return appshard_cursor_set_server_id(cursor, server_id);
}

uint32_t appshard_cursor_get_hint(const appshard_cursor_t *cursor)
{
    return appshard_cursor_get_server_id(cursor);
}
