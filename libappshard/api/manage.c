/* The driver's calls that are one command each. */
#include "api/collection.h"
#include "api/command.h"
#include "api/cursor.h"
#include "plan/update_effect.h"

static bool write_command(appshard_collection_t *collection, bson_t *command, const bson_t *opts,
                          bson_t *reply, bson_error_t *error)
{
    const bool ok =
        appshard_collection_write_command_with_opts(collection, command, opts, reply, error);
    bson_destroy(command);
    return ok;
}

bool appshard_collection_drop_with_opts(appshard_collection_t *collection, const bson_t *opts,
                                        bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_drop_with_opts(collection->plain, opts, error);
    }
    return write_command(collection, BCON_NEW("drop", BCON_UTF8(collection->target.name)), opts,
                         NULL, error);
}

bool appshard_collection_drop(appshard_collection_t *collection, bson_error_t *error)
{
    return appshard_collection_drop_with_opts(collection, NULL, error);
}

bool appshard_collection_drop_index_with_opts(appshard_collection_t *collection,
                                              const char *index_name, const bson_t *opts,
                                              bson_error_t *error)
{
    return write_command(
        collection,
        BCON_NEW("dropIndexes", BCON_UTF8(collection->target.name), "index", BCON_UTF8(index_name)),
        opts, NULL, error);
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

appshard_cursor_t *appshard_collection_find_indexes_with_opts(appshard_collection_t *collection,
                                                              const bson_t *opts)
{
    if (!collection_is_listed(collection)) {
        return appshard_cursor_wrap(
            mongoc_collection_find_indexes_with_opts(collection->plain, opts));
    }
    arena_t arena = {0};
    bson_t *reply = arena_doc(&arena);
    bson_error_t error;
    bool ok = appshard_collection_command_with_opts(
        collection, DOC(&arena, "listIndexes", BCON_UTF8(collection->target.name)), NULL,
        doc_except(&arena, opts, NAMES("batchSize")), reply, &error);
    if (!ok && doc_int(reply, "code") == SERVER_NAMESPACE_NOT_FOUND) {
        ok = true;
        reply = DOC(&arena, "cursor", "{", "id", BCON_INT64(0), "ns",
                    BCON_UTF8(arena_printf(&arena, "%s.%s", collection->target.database,
                                           collection->target.name)),
                    "firstBatch", "[", "]", "}");
    }
    appshard_cursor_t *cursor = ok ? appshard_cursor_new_from_command_reply_with_opts(
                                         collection->target.client, bson_copy(reply), NULL)
                                   : cursor_failed(&error, reply);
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
    bson_t *body = DOC(&arena, "renameCollection",
                       BCON_UTF8(arena_printf(&arena, "%s.%s", target->database, target->name)),
                       "to", BCON_UTF8(arena_printf(&arena, "%s.%s", database, new_name)),
                       "dropTarget", BCON_BOOL(drop_target_before_rename));
    const command_t command = {
        target->router, target->client, "admin", collection_concerns(collection, NULL),
        COMMAND_WRITES, body,           opts};
    /* The driver rejects a name with a dollar sign before any I/O. */
    const bool routed = !strchr(new_name, '$') && command_is_routed(target->router, "admin", body);
    const bool ok =
        routed ? command_run(&command, NULL, error)
               : mongoc_collection_rename_with_opts(collection->plain, new_db, new_name,
                                                    drop_target_before_rename, opts, error);
    if (ok) {
        collection_retarget(collection, database, new_name);
    }
    arena_free(&arena);
    return ok;
}

bool appshard_collection_rename(appshard_collection_t *collection, const char *new_db,
                                const char *new_name, bool drop_target_before_rename,
                                bson_error_t *error)
{
    return appshard_collection_rename_with_opts(collection, new_db, new_name,
                                                drop_target_before_rename, NULL, error);
}

static bson_t *find_and_modify_command(const appshard_collection_t *collection, const bson_t *query,
                                       const bson_t *sort, const bson_t *update,
                                       const bson_t *fields, unsigned flags)
{
    bson_t *command = BCON_NEW("findAndModify", BCON_UTF8(collection->target.name), "query",
                               BCON_DOCUMENT(query));
    if (!doc_is_empty(sort)) {
        BSON_APPEND_DOCUMENT(command, "sort", sort);
    }
    update_append(command, "update", update);
    if (!doc_is_empty(fields)) {
        BSON_APPEND_DOCUMENT(command, "fields", fields);
    }
    static const char *const FLAG_NAMES[] = {"remove", "upsert", "new"};
    for (size_t bit = 0; bit < COUNT_OF(FLAG_NAMES); bit++) {
        if (HAS_FLAG(flags, 1U << bit)) {
            BSON_APPEND_BOOL(command, FLAG_NAMES[bit], true);
        }
    }
    return command;
}

bool appshard_collection_find_and_modify_with_opts(appshard_collection_t *collection,
                                                   const bson_t *query,
                                                   const mongoc_find_and_modify_opts_t *opts,
                                                   bson_t *reply, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_find_and_modify_with_opts(collection->plain, query, opts, reply,
                                                           error);
    }
    arena_t arena = {0};
    bson_t *sort = arena_doc(&arena);
    bson_t *update = arena_doc(&arena);
    bson_t *fields = arena_doc(&arena);
    bson_t *extra = arena_doc(&arena);
    mongoc_find_and_modify_opts_get_sort(opts, sort);
    mongoc_find_and_modify_opts_get_update(opts, update);
    mongoc_find_and_modify_opts_get_fields(opts, fields);
    mongoc_find_and_modify_opts_get_extra(opts, extra);
    /* The getter gives an empty update also where none was set. Taking that for a replacement
     * would empty the document, so it counts as none, which the server rejects. */
    bson_t *command =
        find_and_modify_command(collection, query, sort, bson_empty(update) ? NULL : update, fields,
                                mongoc_find_and_modify_opts_get_flags(opts));
    if (mongoc_find_and_modify_opts_get_bypass_document_validation(opts)) {
        BSON_APPEND_BOOL(command, "bypassDocumentValidation", true);
    }
    if (mongoc_find_and_modify_opts_get_max_time_ms(opts) > 0) {
        BSON_APPEND_INT64(command, "maxTimeMS", mongoc_find_and_modify_opts_get_max_time_ms(opts));
    }
    const bool ok = write_command(collection, command, extra, reply, error);
    arena_free(&arena);
    return ok;
}

bool appshard_collection_find_and_modify(appshard_collection_t *collection, const bson_t *query,
                                         const bson_t *sort, const bson_t *update,
                                         const bson_t *fields, bool remove, bool upsert,
                                         bool return_new, bson_t *reply, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_find_and_modify(collection->plain, query, sort, update, fields,
                                                 remove, upsert, return_new, reply, error);
    }
    const unsigned flags = (remove ? (unsigned)MONGOC_FIND_AND_MODIFY_REMOVE : 0U) |
                           (upsert ? (unsigned)MONGOC_FIND_AND_MODIFY_UPSERT : 0U) |
                           (return_new ? (unsigned)MONGOC_FIND_AND_MODIFY_RETURN_NEW : 0U);
    return write_command(collection,
                         find_and_modify_command(collection, query, sort, update, fields, flags),
                         NULL, reply, error);
}
