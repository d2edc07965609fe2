/* Forwards the calls on a client that can touch a collection. */
#include "preload/preload.h"

#include "base/path.h"

/* Whether a new handle needs a wrapper. One that libappshard asks for itself does not. */
static bool is_for_program(void)
{
    return !appshard_preload_wants_driver_handle() && preload_router();
}

EXPORTED mongoc_collection_t *mongoc_client_get_collection(mongoc_client_t *client, const char *db,
                                                           const char *collection)
{
    mongoc_collection_t *handle = DRIVER(mongoc_client_get_collection)(client, db, collection);
    if (!is_for_program()) {
        return handle;
    }
    return collection_attach_wrapper(
        handle, appshard_get_collection(preload_router(), client, db, collection));
}

/* libappshard needs a database's client, and the driver has no function that returns it. So the
 * side table keeps the client in place of a wrapper. */
static mongoc_database_t *database_attach_client(mongoc_database_t *database,
                                                 mongoc_client_t *client)
{
    if (database && is_for_program()) {
        (void)wrapper_put(database, client);
    }
    return database;
}

EXPORTED mongoc_database_t *mongoc_client_get_database(mongoc_client_t *client, const char *name)
{
    return database_attach_client(DRIVER(mongoc_client_get_database)(client, name), client);
}

EXPORTED mongoc_database_t *mongoc_client_get_default_database(mongoc_client_t *client)
{
    return database_attach_client(DRIVER(mongoc_client_get_default_database)(client), client);
}

EXPORTED mongoc_change_stream_t *mongoc_client_watch(mongoc_client_t *client,
                                                     const bson_t *pipeline, const bson_t *opts)
{
    if (is_for_program()) {
        return appshard_client_watch(preload_router(), client, pipeline, opts);
    }
    return WITHIN_DRIVER(DRIVER(mongoc_client_watch)(client, pipeline, opts));
}

static bool is_routed(const char *database, const bson_t *command)
{
    return driver_depth == 0 && preload_router() &&
           appshard_preload_routes(preload_router(), database, command);
}

#define FORWARD_COMMAND(name, parameters, ...)                                                     \
    EXPORTED bool mongoc_client_##name parameters                                                  \
    {                                                                                              \
        if (is_routed(db_name, command)) {                                                         \
            return appshard_client_##name(preload_router(), client, db_name, command,              \
                                          __VA_ARGS__);                                            \
        }                                                                                          \
        return DRIVER(mongoc_client_##name)(client, db_name, command, __VA_ARGS__);                \
    }

FORWARD_COMMAND(command_simple,
                (mongoc_client_t * client, const char *db_name, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, bson_t *reply, bson_error_t *error),
                read_prefs, reply, error)
FORWARD_COMMAND(command_with_opts,
                (mongoc_client_t * client, const char *db_name, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply,
                 bson_error_t *error),
                read_prefs, opts, reply, error)
FORWARD_COMMAND(read_command_with_opts,
                (mongoc_client_t * client, const char *db_name, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply,
                 bson_error_t *error),
                read_prefs, opts, reply, error)
FORWARD_COMMAND(write_command_with_opts,
                (mongoc_client_t * client, const char *db_name, const bson_t *command,
                 const bson_t *opts, bson_t *reply, bson_error_t *error),
                opts, reply, error)
FORWARD_COMMAND(read_write_command_with_opts,
                (mongoc_client_t * client, const char *db_name, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply,
                 bson_error_t *error),
                read_prefs, opts, reply, error)

EXPORTED bool mongoc_client_command_simple_with_server_id(
    mongoc_client_t *client, const char *db_name, const bson_t *command,
    const mongoc_read_prefs_t *read_prefs, uint32_t server_id, bson_t *reply, bson_error_t *error)
{
    if (!is_routed(db_name, command)) {
        return DRIVER(mongoc_client_command_simple_with_server_id)(
            client, db_name, command, read_prefs, server_id, reply, error);
    }
    bson_t *opts = BCON_NEW("serverId", BCON_INT32((int32_t)server_id));
    const bool ok = appshard_client_command_with_opts(preload_router(), client, db_name, command,
                                                      read_prefs, opts, reply, error);
    bson_destroy(opts);
    return ok;
}

#if MONGOC_MAJOR_VERSION < 2
EXPORTED mongoc_cursor_t *mongoc_client_command(mongoc_client_t *client, const char *db_name,
                                                mongoc_query_flags_t flags, uint32_t skip,
                                                uint32_t limit, uint32_t batch_size,
                                                const bson_t *query, const bson_t *fields,
                                                const mongoc_read_prefs_t *read_prefs)
{
    arena_t arena = {0};
    const char *database = path_root(&arena, db_name); /* The name may end in ".$cmd". */
    mongoc_cursor_t *cursor;
    if (is_routed(database, query)) {
        appshard_collection_t *handle =
            appshard_get_collection(preload_router(), client, database, "$cmd");
        cursor = cursor_for_program(appshard_collection_command(
            handle, flags, skip, limit, batch_size, query, fields, read_prefs));
        appshard_collection_destroy(handle);
    } else {
        cursor = DRIVER(mongoc_client_command)(client, db_name, flags, skip, limit, batch_size,
                                               query, fields, read_prefs);
    }
    arena_free(&arena);
    return cursor;
}
#endif
