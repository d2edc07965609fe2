/* The find-and-modify functions, each by way of a raw findAndModify command. */
#include "api/collection.h"
#include "plan/update_effect.h"
#include "server/driver_quirks.h"

/* What both functions take. `sort`, `update` and `fields` may be NULL. */
typedef struct {
    const bson_t *query;
    const bson_t *sort;
    const bson_t *update;
    const bson_t *fields;
    bool remove;
    bool upsert;
    bool return_new;
} find_and_modify_t;

static bson_t *make_command(arena_t *arena, const appshard_collection_t *collection,
                            const find_and_modify_t *arguments)
{
    bson_t *command = DOC(arena, "findAndModify", BCON_UTF8(collection->target.name), "query",
                          BCON_DOCUMENT(arguments->query));
    if (!doc_is_empty(arguments->sort)) {
        BSON_APPEND_DOCUMENT(command, "sort", arguments->sort);
    }
    update_append(command, "update", arguments->update);
    if (!doc_is_empty(arguments->fields)) {
        BSON_APPEND_DOCUMENT(command, "fields", arguments->fields);
    }
    if (arguments->remove) {
        BSON_APPEND_BOOL(command, "remove", true);
    }
    if (arguments->upsert) {
        BSON_APPEND_BOOL(command, "upsert", true);
    }
    if (arguments->return_new) {
        BSON_APPEND_BOOL(command, "new", true);
    }
    return command;
}

static find_and_modify_t arguments_of_opts(arena_t *arena, const bson_t *query,
                                           const mongoc_find_and_modify_opts_t *opts)
{
    bson_t *sort = arena_doc(arena);
    bson_t *fields = arena_doc(arena);
    mongoc_find_and_modify_opts_get_sort(opts, sort);
    mongoc_find_and_modify_opts_get_fields(opts, fields);
    const mongoc_find_and_modify_flags_t flags = mongoc_find_and_modify_opts_get_flags(opts);
    return (find_and_modify_t){
        .query = query,
        .sort = sort,
        .update = quirk_find_and_modify_update(arena, opts),
        .fields = fields,
        .remove = HAS_FLAG(flags, MONGOC_FIND_AND_MODIFY_REMOVE),
        .upsert = HAS_FLAG(flags, MONGOC_FIND_AND_MODIFY_UPSERT),
        .return_new = HAS_FLAG(flags, MONGOC_FIND_AND_MODIFY_RETURN_NEW),
    };
}

bool appshard_collection_find_and_modify_with_opts(appshard_collection_t *collection,
                                                   const bson_t *query,
                                                   const mongoc_find_and_modify_opts_t *opts,
                                                   bson_t *reply, bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_find_and_modify_with_opts(collection->driver, query, opts, reply,
                                                           error);
    }
    arena_t arena = {0};
    const find_and_modify_t arguments = arguments_of_opts(&arena, query, opts);
    bson_t *command = make_command(&arena, collection, &arguments);
    if (mongoc_find_and_modify_opts_get_bypass_document_validation(opts)) {
        BSON_APPEND_BOOL(command, "bypassDocumentValidation", true);
    }
    const uint32_t max_time_ms = mongoc_find_and_modify_opts_get_max_time_ms(opts);
    if (max_time_ms > 0) {
        BSON_APPEND_INT64(command, "maxTimeMS", max_time_ms);
    }
    bson_t *extra = arena_doc(&arena);
    mongoc_find_and_modify_opts_get_extra(opts, extra);
    const bool succeeded =
        appshard_collection_write_command_with_opts(collection, command, extra, reply, error);
    arena_free(&arena);
    return succeeded;
}

bool appshard_collection_find_and_modify(appshard_collection_t *collection, const bson_t *query,
                                         const bson_t *sort, const bson_t *update,
                                         const bson_t *fields, bool remove, bool upsert,
                                         bool return_new, bson_t *reply, bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_find_and_modify(collection->driver, query, sort, update, fields,
                                                 remove, upsert, return_new, reply, error);
    }
    arena_t arena = {0};
    const find_and_modify_t arguments = {query, sort, update, fields, remove, upsert, return_new};
    const bson_t *command = make_command(&arena, collection, &arguments);
    const bool succeeded =
        appshard_collection_write_command_with_opts(collection, command, NULL, reply, error);
    arena_free(&arena);
    return succeeded;
}
