#include "server/handles.h"

#include "server/error_codes.h"

static _Thread_local bool is_opening;

bool driver_is_opening_handle(void)
{
    return is_opening;
}

mongoc_collection_t *driver_open_collection(mongoc_client_t *client, const char *database,
                                            const char *name)
{
    is_opening = true;
    mongoc_collection_t *collection = mongoc_client_get_collection(client, database, name);
    is_opening = false;
    return collection;
}

mongoc_database_t *driver_open_database(call_t *call)
{
    is_opening = true;
    mongoc_database_t *database =
        mongoc_client_get_database(call->target.client, call->target.database);
    is_opening = false;
    mongoc_database_set_read_prefs(database, call->concerns.read_prefs);
    mongoc_database_set_read_concern(database, call->concerns.read_concern);
    mongoc_database_set_write_concern(database, call->concerns.write_concern);
    return database;
}

mongoc_bulk_operation_t *driver_new_bulk(bool ordered)
{
    is_opening = true;
    mongoc_bulk_operation_t *bulk = mongoc_bulk_operation_new(ordered);
    is_opening = false;
    return bulk;
}

mongoc_bulk_operation_t *driver_create_bulk(mongoc_collection_t *collection, const bson_t *opts)
{
    is_opening = true;
    mongoc_bulk_operation_t *bulk =
        mongoc_collection_create_bulk_operation_with_opts(collection, opts);
    is_opening = false;
    return bulk;
}

mongoc_change_stream_t *driver_watch_client(mongoc_client_t *client, const bson_t *pipeline,
                                            const bson_t *opts)
{
    is_opening = true;
    mongoc_change_stream_t *stream = mongoc_client_watch(client, pipeline, opts);
    is_opening = false;
    return stream;
}

static void destroy_collection(void *collection)
{
    mongoc_collection_destroy(collection);
}

static void set_durability(mongoc_collection_t *collection, durability_t durability)
{
    mongoc_write_concern_t *concern = mongoc_write_concern_new();
    mongoc_write_concern_set_w(
        concern, durability == DURABILITY_MAJORITY ? MONGOC_WRITE_CONCERN_W_MAJORITY : 1);
    if (durability == DURABILITY_JOURNALED) {
        mongoc_write_concern_set_journal(concern, true);
    }
    mongoc_collection_set_write_concern(collection, concern);
    mongoc_write_concern_destroy(concern);
}

/* Returns the `wtimeout` of the call's next write, or 0 for none. Once one wait has timed out, the
 * call is bound to report that, and each further wait would only add to the caller's limit. */
static int64_t next_wtimeout(call_t *call, const mongoc_collection_t *collection)
{
    const int64_t callers =
        mongoc_write_concern_get_wtimeout_int64(mongoc_collection_get_write_concern(collection));
    const bool has_timed_out =
        doc_int(call_root(call)->concern_error.error, "code") == SERVER_WRITE_CONCERN_FAILED;
    return callers > 0 && has_timed_out ? 1 : callers;
}

static void set_wtimeout(mongoc_collection_t *collection, int64_t milliseconds)
{
    mongoc_write_concern_t *concern =
        mongoc_write_concern_copy(mongoc_collection_get_write_concern(collection));
    mongoc_write_concern_set_wtimeout_int64(concern, milliseconds);
    mongoc_collection_set_write_concern(collection, concern);
    mongoc_write_concern_destroy(concern);
}

/* A reshard must not go on before a majority has its last step, so the caller's `wtimeout` does not
 * apply to it. */
static bool keeps_wtimeout(const call_t *call, durability_t durability)
{
    if (durability == DURABILITY_MAJORITY) {
        return call->kind != CALL_RESHARD && call->kind != CALL_ADOPT;
    }
    return durability == DURABILITY_CALLERS;
}

mongoc_collection_t *driver_collection_with(call_t *call, const char *database, const char *name,
                                            durability_t durability)
{
    const concerns_t *concerns = &call->concerns;
    mongoc_collection_t *collection = driver_open_collection(call->target.client, database, name);
    arena_own(&call->arena, collection, destroy_collection);
    if (concerns->read_prefs) {
        mongoc_collection_set_read_prefs(collection, concerns->read_prefs);
    }
    if (concerns->read_concern) {
        mongoc_collection_set_read_concern(collection, concerns->read_concern);
    }
    if (concerns->write_concern) {
        mongoc_collection_set_write_concern(collection, concerns->write_concern);
    }
    const int64_t wtimeout = next_wtimeout(call, collection);
    if (durability != DURABILITY_CALLERS ||
        !mongoc_write_concern_is_acknowledged(mongoc_collection_get_write_concern(collection))) {
        set_durability(collection, durability);
    }
    if (wtimeout > 0 && keeps_wtimeout(call, durability)) {
        set_wtimeout(collection, wtimeout);
    }
    return collection;
}

mongoc_collection_t *driver_collection(call_t *call, const char *name)
{
    return driver_collection_with(call, call->target.database, name, DURABILITY_CALLERS);
}
