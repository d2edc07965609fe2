/* The functions that drop or rename a collection, and list or drop its indexes. Each builds the
 * command that the driver would, and sends it as a raw command. */
#include "api/collection.h"
#include "api/command.h"
#include "api/command_routing.h"
#include "api/cursor.h"

bool appshard_collection_drop_with_opts(appshard_collection_t *collection, const bson_t *opts,
                                        bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_drop_with_opts(collection->driver, opts, error);
    }
    bson_t *command = BCON_NEW("drop", BCON_UTF8(collection->target.name));
    const bool succeeded =
        appshard_collection_write_command_with_opts(collection, command, opts, NULL, error);
    bson_destroy(command);
    return succeeded;
}

bool appshard_collection_drop(appshard_collection_t *collection, bson_error_t *error)
{
    return appshard_collection_drop_with_opts(collection, NULL, error);
}

bool appshard_collection_drop_index_with_opts(appshard_collection_t *collection,
                                              const char *index_name, const bson_t *opts,
                                              bson_error_t *error)
{
    bson_t *command =
        BCON_NEW("dropIndexes", BCON_UTF8(collection->target.name), "index", BCON_UTF8(index_name));
    const bool succeeded =
        appshard_collection_write_command_with_opts(collection, command, opts, NULL, error);
    bson_destroy(command);
    return succeeded;
}

bool appshard_collection_drop_index(appshard_collection_t *collection, const char *index_name,
                                    bson_error_t *error)
{
    return appshard_collection_drop_index_with_opts(collection, index_name, NULL, error);
}

char *appshard_collection_keys_to_index_string(const bson_t *keys)
{
    return mongoc_collection_keys_to_index_string(keys);
}

static const char *namespace_of(arena_t *arena, const char *database, const char *name)
{
    return arena_printf(arena, "%s.%s", database, name);
}

/* The driver's function destroys the reply that it is given, so it gets a copy. */
static appshard_cursor_t *cursor_over_reply(const target_t *target, const bson_t *reply)
{
    return appshard_cursor_new_from_command_reply_with_opts(target->client, bson_copy(reply), NULL);
}

static const bson_t *empty_cursor_reply(arena_t *arena, const target_t *target)
{
    return DOC(arena, "cursor", "{", "id", BCON_INT64(0), "ns",
               BCON_UTF8(namespace_of(arena, target->database, target->name)), "firstBatch", "[",
               "]", "}");
}

appshard_cursor_t *appshard_collection_find_indexes_with_opts(appshard_collection_t *collection,
                                                              const bson_t *opts)
{
    if (!collection_is_listed(collection)) {
        return appshard_cursor_wrap(
            mongoc_collection_find_indexes_with_opts(collection->driver, opts));
    }
    const target_t *target = &collection->target;
    arena_t arena = {0};
    const bson_t *command = DOC(&arena, "listIndexes", BCON_UTF8(target->name));
    const bson_t *command_opts = doc_except(&arena, opts, NAMES("batchSize"));
    bson_t *reply = arena_doc(&arena);
    bson_error_t error;
    const bool succeeded = appshard_collection_command_with_opts(collection, command, NULL,
                                                                 command_opts, reply, &error);
    appshard_cursor_t *cursor;
    if (succeeded) {
        cursor = cursor_over_reply(target, reply);
    } else if (doc_int(reply, "code") == SERVER_NAMESPACE_NOT_FOUND) {
        /* As in the driver, an absent collection has no indexes, and that is no error. */
        cursor = cursor_over_reply(target, empty_cursor_reply(&arena, target));
    } else {
        cursor = cursor_failed(&error, reply);
    }
    arena_free(&arena);
    return cursor;
}

bool appshard_collection_rename_with_opts(appshard_collection_t *collection, const char *new_db,
                                          const char *new_name, bool drop_target_before_rename,
                                          const bson_t *opts, bson_error_t *error)
{
    const target_t *target = &collection->target;
    arena_t arena = {0};
    const char *database = arena_printf(&arena, "%s", new_db ? new_db : target->database);
    const bson_t *body = DOC(&arena, "renameCollection",
                             BCON_UTF8(namespace_of(&arena, target->database, target->name)), "to",
                             BCON_UTF8(namespace_of(&arena, database, new_name)), "dropTarget",
                             BCON_BOOL(drop_target_before_rename));
    /* The driver rejects a name with a dollar sign before any I/O, so it is left to say so. */
    const bool is_routed =
        !strchr(new_name, '$') && command_is_routed(target->router, "admin", body);
    bool succeeded;
    if (is_routed) {
        const command_t command = {.router = target->router,
                                   .client = target->client,
                                   .database = "admin",
                                   .concerns = collection_concerns(collection, NULL),
                                   .mode = COMMAND_WRITES,
                                   .body = body,
                                   .opts = opts};
        succeeded = command_run(&command, NULL, error);
    } else {
        succeeded = mongoc_collection_rename_with_opts(collection->driver, new_db, new_name,
                                                       drop_target_before_rename, opts, error);
    }
    if (succeeded) {
        collection_retarget(collection, database, new_name);
    }
    arena_free(&arena);
    return succeeded;
}

bool appshard_collection_rename(appshard_collection_t *collection, const char *new_db,
                                const char *new_name, bool drop_target_before_rename,
                                bson_error_t *error)
{
    return appshard_collection_rename_with_opts(collection, new_db, new_name,
                                                drop_target_before_rename, NULL, error);
}
