/* Forwards the calls on a database that can touch a collection. For a database, the side table
 * holds its client. */
#include "preload/preload.h"

#include "base/doc.h"

EXPORTED mongoc_database_t *mongoc_database_copy(mongoc_database_t *database)
{
    mongoc_database_t *copy = DRIVER(mongoc_database_copy)(database);
    mongoc_client_t *client = wrapper_get(database);
    if (client) {
        (void)wrapper_put(copy, client);
    }
    return copy;
}

EXPORTED void mongoc_database_destroy(mongoc_database_t *database)
{
    (void)wrapper_take(database);
    DRIVER(mongoc_database_destroy)(database);
}

static mongoc_collection_t *with_wrapper(mongoc_collection_t *handle, mongoc_database_t *database,
                                         const char *name)
{
    mongoc_client_t *client = wrapper_get(database);
    if (!handle || !client) {
        return handle;
    }
    return collection_attach_wrapper(
        handle, appshard_database_get_collection(preload_router(), client, database, name));
}

EXPORTED mongoc_collection_t *mongoc_database_get_collection(mongoc_database_t *database,
                                                             const char *name)
{
    return with_wrapper(DRIVER(mongoc_database_get_collection)(database, name), database, name);
}

static bool is_routed(mongoc_database_t *database, const bson_t *command)
{
    return wrapper_get(database) &&
           appshard_preload_routes(preload_router(), mongoc_database_get_name(database), command);
}

#define FORWARD_COMMAND(name, parameters, ...)                                                     \
    EXPORTED bool mongoc_database_##name parameters                                                \
    {                                                                                              \
        if (is_routed(database, command)) {                                                        \
            return appshard_database_##name(preload_router(), wrapper_get(database), database,     \
                                            command, __VA_ARGS__);                                 \
        }                                                                                          \
        return DRIVER(mongoc_database_##name)(database, command, __VA_ARGS__);                     \
    }

FORWARD_COMMAND(command_simple,
                (mongoc_database_t * database, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, bson_t *reply, bson_error_t *error),
                read_prefs, reply, error)
FORWARD_COMMAND(command_with_opts,
                (mongoc_database_t * database, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply,
                 bson_error_t *error),
                read_prefs, opts, reply, error)
FORWARD_COMMAND(read_command_with_opts,
                (mongoc_database_t * database, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply,
                 bson_error_t *error),
                read_prefs, opts, reply, error)
FORWARD_COMMAND(write_command_with_opts,
                (mongoc_database_t * database, const bson_t *command, const bson_t *opts,
                 bson_t *reply, bson_error_t *error),
                opts, reply, error)
FORWARD_COMMAND(read_write_command_with_opts,
                (mongoc_database_t * database, const bson_t *command,
                 const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply,
                 bson_error_t *error),
                read_prefs, opts, reply, error)

EXPORTED mongoc_collection_t *mongoc_database_create_collection(mongoc_database_t *database,
                                                                const char *name,
                                                                const bson_t *options,
                                                                bson_error_t *error)
{
    bson_t *command = BCON_NEW("create", BCON_UTF8(name));
    doc_append_all(command, options);
    mongoc_collection_t *handle = NULL;
    if (!is_routed(database, command)) {
        handle = DRIVER(mongoc_database_create_collection)(database, name, options, error);
    } else if (mongoc_database_write_command_with_opts(database, command, NULL, NULL, error)) {
        handle = DRIVER(mongoc_database_get_collection)(database, name);
    }
    bson_destroy(command);
    return with_wrapper(handle, database, name);
}

EXPORTED mongoc_cursor_t *mongoc_database_aggregate(mongoc_database_t *db, const bson_t *pipeline,
                                                    const bson_t *opts,
                                                    const mongoc_read_prefs_t *read_prefs)
{
    arena_t arena = {0};
    const bool routed = is_routed(db, DOC(&arena, "aggregate", BCON_INT32(1), "pipeline",
                                          BCON_ARRAY(pipeline_stages(&arena, pipeline))));
    arena_free(&arena);
    if (!routed) {
        return DRIVER(mongoc_database_aggregate)(db, pipeline, opts, read_prefs);
    }
    return cursor_for_program(appshard_database_aggregate(preload_router(), wrapper_get(db), db,
                                                          pipeline, opts, read_prefs));
}

EXPORTED mongoc_change_stream_t *mongoc_database_watch(const mongoc_database_t *db,
                                                       const bson_t *pipeline, const bson_t *opts)
{
    mongoc_client_t *client = wrapper_get(db);
    if (client) {
        return appshard_database_watch(preload_router(), client, db, pipeline, opts);
    }
    return WITHIN_DRIVER(DRIVER(mongoc_database_watch)(db, pipeline, opts));
}

/* Whether a listing of this database must show logical names in place of physical ones. */
static bool lists_logical_names(mongoc_database_t *database)
{
    bson_t *command = BCON_NEW("listCollections", BCON_INT32(1));
    const bool routed = is_routed(database, command);
    bson_destroy(command);
    return routed;
}

EXPORTED mongoc_cursor_t *mongoc_database_find_collections_with_opts(mongoc_database_t *database,
                                                                     const bson_t *opts)
{
    if (!lists_logical_names(database)) {
        return DRIVER(mongoc_database_find_collections_with_opts)(database, opts);
    }
    bson_t *command = BCON_NEW("listCollections", BCON_INT32(1));
    bson_t reply;
    bson_error_t error;
    mongoc_cursor_t *cursor;
    if (mongoc_database_command_with_opts(database, command, NULL, opts, &reply, &error)) {
        cursor = mongoc_cursor_new_from_command_reply_with_opts(wrapper_get(database),
                                                                bson_copy(&reply), NULL);
    } else {
        cursor = cursor_for_program(appshard_preload_failed_cursor(&error, &reply));
    }
    bson_destroy(&reply);
    bson_destroy(command);
    return cursor;
}

EXPORTED char **mongoc_database_get_collection_names_with_opts(mongoc_database_t *database,
                                                               const bson_t *opts,
                                                               bson_error_t *error)
{
    if (!lists_logical_names(database)) {
        return DRIVER(mongoc_database_get_collection_names_with_opts)(database, opts, error);
    }
    mongoc_cursor_t *cursor = mongoc_database_find_collections_with_opts(database, opts);
    char **names = bson_malloc0(sizeof *names);
    const bson_t *entry;
    for (size_t count = 0; mongoc_cursor_next(cursor, &entry); count++) {
        names = bson_realloc((void *)names, (count + 2) * sizeof *names);
        names[count] = bson_strdup(doc_string(entry, "name"));
        names[count + 1] = NULL;
    }
    if (mongoc_cursor_error(cursor, error)) {
        bson_strfreev(names);
        names = NULL;
    }
    mongoc_cursor_destroy(cursor);
    return names;
}

EXPORTED bool mongoc_database_has_collection(mongoc_database_t *database, const char *name,
                                             bson_error_t *error)
{
    if (!lists_logical_names(database)) {
        return DRIVER(mongoc_database_has_collection)(database, name, error);
    }
    if (error) {
        memset(error, 0, sizeof *error);
    }
    char **names = mongoc_database_get_collection_names_with_opts(database, NULL, error);
    const bool found = names && name_in(name, (const char *const *)names);
    bson_strfreev(names);
    return found;
}

#if MONGOC_MAJOR_VERSION < 2
EXPORTED char **mongoc_database_get_collection_names(mongoc_database_t *database,
                                                     bson_error_t *error)
{
    return mongoc_database_get_collection_names_with_opts(database, NULL, error);
}

EXPORTED mongoc_cursor_t *mongoc_database_find_collections(mongoc_database_t *database,
                                                           const bson_t *filter,
                                                           bson_error_t *error)
{
    if (!lists_logical_names(database)) {
        return DRIVER(mongoc_database_find_collections)(database, filter, error);
    }
    bson_t *opts = filter ? BCON_NEW("filter", BCON_DOCUMENT(filter)) : NULL;
    mongoc_cursor_t *cursor = mongoc_database_find_collections_with_opts(database, opts);
    bson_destroy(opts);
    if (mongoc_cursor_error(cursor, error)) {
        mongoc_cursor_destroy(cursor);
        return NULL;
    }
    return cursor;
}

EXPORTED mongoc_cursor_t *mongoc_database_command(mongoc_database_t *database,
                                                  mongoc_query_flags_t flags, uint32_t skip,
                                                  uint32_t limit, uint32_t batch_size,
                                                  const bson_t *command, const bson_t *fields,
                                                  const mongoc_read_prefs_t *read_prefs)
{
    if (is_routed(database, command)) {
        return mongoc_client_command(wrapper_get(database), mongoc_database_get_name(database),
                                     flags, skip, limit, batch_size, command, fields, read_prefs);
    }
    return DRIVER(mongoc_database_command)(database, flags, skip, limit, batch_size, command,
                                           fields, read_prefs);
}
#endif
