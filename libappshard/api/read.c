#include "api/collection.h"
#include "api/cursor.h"
#include "read/subpipeline.h"

appshard_cursor_t *appshard_collection_find_with_opts(appshard_collection_t *collection,
                                                      const bson_t *filter, const bson_t *opts,
                                                      const mongoc_read_prefs_t *read_prefs)
{
    collection_forget_last_error(collection);
    if (!collection_is_listed(collection)) {
        return appshard_cursor_wrap(
            mongoc_collection_find_with_opts(collection->plain, filter, opts, read_prefs));
    }
    const operation_t op = {OP_FIND, filter, NULL, opts};
    return cursor_for_read(&collection->target, collection_concerns(collection, read_prefs), &op);
}

/* NULL where neither the target nor any stage is logical. */
static appshard_cursor_t *aggregate(const target_t *target, concerns_t concerns,
                                    const bson_t *pipeline, const bson_t *opts)
{
    arena_t arena = {0};
    const operation_t op = {OP_AGGREGATE, NULL, pipeline_stages(&arena, pipeline), opts};
    const bool routed =
        target->state || pipeline_names_logical(&target->router->config, target->database, op.body);
    appshard_cursor_t *cursor = routed ? cursor_for_read(target, concerns, &op) : NULL;
    arena_free(&arena);
    return cursor;
}

appshard_cursor_t *appshard_collection_aggregate(appshard_collection_t *collection,
                                                 mongoc_query_flags_t flags, const bson_t *pipeline,
                                                 const bson_t *opts,
                                                 const mongoc_read_prefs_t *read_prefs)
{
    appshard_cursor_t *cursor =
        aggregate(&collection->target, collection_concerns(collection, read_prefs), pipeline, opts);
    return cursor ? cursor
                  : appshard_cursor_wrap(mongoc_collection_aggregate(collection->plain, flags,
                                                                     pipeline, opts, read_prefs));
}

appshard_cursor_t *appshard_database_aggregate(appshard_t *shard, mongoc_client_t *client,
                                               mongoc_database_t *database, const bson_t *pipeline,
                                               const bson_t *opts,
                                               const mongoc_read_prefs_t *read_prefs)
{
    const target_t target = {shard, client, mongoc_database_get_name(database), "", NULL, NULL};
    appshard_cursor_t *cursor =
        aggregate(&target, database_concerns(database, read_prefs), pipeline, opts);
    return cursor ? cursor
                  : appshard_cursor_wrap(
                        mongoc_database_aggregate(database, pipeline, opts, read_prefs));
}

int64_t collection_count_by(appshard_collection_t *collection, bson_t *command, const char *path,
                            const bson_t *opts, const mongoc_read_prefs_t *read_prefs,
                            bson_t *reply, bson_error_t *error)
{
    bson_t answer;
    const bool ok = appshard_collection_read_command_with_opts(collection, command, read_prefs,
                                                               opts, &answer, error);
    const int64_t count = ok ? doc_int(&answer, path) : -1;
    if (reply) {
        bson_copy_to(&answer, reply);
    }
    bson_destroy(&answer);
    bson_destroy(command);
    return count;
}

int64_t appshard_collection_count_documents(appshard_collection_t *collection, const bson_t *filter,
                                            const bson_t *opts,
                                            const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                            bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_count_documents(collection->plain, filter, opts, read_prefs, reply,
                                                 error);
    }
    arena_t arena = {0};
    list_t stages = list_new(&arena);
    bson_iter_t option;
    list_add(&stages, DOC(&arena, "$match", BCON_DOCUMENT(filter)));
    if (doc_find(opts, "skip", &option)) {
        list_add(&stages, DOC(&arena, "$skip", BCON_ITER(&option)));
    }
    if (doc_find(opts, "limit", &option)) {
        list_add(&stages, DOC(&arena, "$limit", BCON_ITER(&option)));
    }
    list_add(&stages, DOC(&arena, "$group", "{", "_id", BCON_INT32(1), "n", "{", "$sum",
                          BCON_INT32(1), "}", "}"));
    bson_t *command = BCON_NEW("aggregate", BCON_UTF8(collection->target.name), "cursor", "{", "}",
                               "pipeline", BCON_ARRAY(stages.doc));
    const int64_t count = collection_count_by(collection, command, "cursor.firstBatch.0.n",
                                              doc_except(&arena, opts, NAMES("skip", "limit")),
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
        return mongoc_collection_estimated_document_count(collection->plain, opts, read_prefs,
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
    return collection_count_by(collection, BCON_NEW("count", BCON_UTF8(collection->target.name)),
                               "n", opts, read_prefs, reply, error);
}
