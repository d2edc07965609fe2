/* Builds the same commands for a count as the driver does, and sends them as raw commands. */
#include "api/count.h"

#include "api/collection.h"

int64_t count_by_command(appshard_collection_t *collection, const bson_t *command, const char *path,
                         const bson_t *opts, const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                         bson_error_t *error)
{
    bson_t answer;
    const bool succeeded = appshard_collection_read_command_with_opts(
        collection, command, read_prefs, opts, &answer, error);
    const int64_t count = succeeded ? doc_int(&answer, path) : -1;
    if (reply) {
        bson_copy_to(&answer, reply);
    }
    bson_destroy(&answer);
    return count;
}

static const bson_t *count_pipeline(arena_t *arena, const bson_t *filter, const bson_t *opts)
{
    list_t stages = list_new(arena);
    list_add(&stages, DOC(arena, "$match", BCON_DOCUMENT(filter)));
    bson_iter_t option;
    if (doc_find(opts, "skip", &option)) {
        list_add(&stages, DOC(arena, "$skip", BCON_ITER(&option)));
    }
    if (doc_find(opts, "limit", &option)) {
        list_add(&stages, DOC(arena, "$limit", BCON_ITER(&option)));
    }
    list_add(&stages, DOC(arena, "$group", "{", "_id", BCON_INT32(1), "n", "{", "$sum",
                          BCON_INT32(1), "}", "}"));
    return stages.doc;
}

int64_t appshard_collection_count_documents(appshard_collection_t *collection, const bson_t *filter,
                                            const bson_t *opts,
                                            const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                            bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_count_documents(collection->driver, filter, opts, read_prefs,
                                                 reply, error);
    }
    arena_t arena = {0};
    const bson_t *pipeline = count_pipeline(&arena, filter, opts);
    const bson_t *command = DOC(&arena, "aggregate", BCON_UTF8(collection->target.name), "cursor",
                                "{", "}", "pipeline", BCON_ARRAY(pipeline));
    const bson_t *other_opts = doc_except(&arena, opts, NAMES("skip", "limit"));
    const int64_t count = count_by_command(collection, command, "cursor.firstBatch.0.n", other_opts,
                                           read_prefs, reply, error);
    arena_free(&arena);
    return count;
}

int64_t appshard_collection_estimated_document_count(appshard_collection_t *collection,
                                                     const bson_t *opts,
                                                     const mongoc_read_prefs_t *read_prefs,
                                                     bson_t *reply, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_estimated_document_count(collection->driver, opts, read_prefs,
                                                          reply, error);
    }
    if (doc_has(opts, "sessionId")) {
        bson_set_error(error, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                       "Collection count must not specify explicit session");
        if (reply) {
            bson_init(reply);
        }
        return -1;
    }
    bson_t *command = BCON_NEW("count", BCON_UTF8(collection->target.name));
    const int64_t count =
        count_by_command(collection, command, "n", opts, read_prefs, reply, error);
    bson_destroy(command);
    return count;
}
