/* The find and aggregate functions. They only make a cursor; cursor.c runs the read. */
#include "api/call_end.h"
#include "api/collection.h"
#include "api/cursor.h"
#include "read/stage_reference.h"
#include "server/commands.h"
#include "server/cursor.h"

appshard_cursor_t *appshard_collection_find_with_opts(appshard_collection_t *collection,
                                                      const bson_t *filter, const bson_t *opts,
                                                      const mongoc_read_prefs_t *read_prefs)
{
    collection_forget_last_error(collection);
    if (!collection_is_listed(collection)) {
        return appshard_cursor_wrap(
            mongoc_collection_find_with_opts(collection->driver, filter, opts, read_prefs));
    }
    const operation_t op = {.kind = OP_FIND, .filter = filter, .opts = opts};
    return cursor_for_read(&collection->target, collection_concerns(collection, read_prefs), &op);
}

/* A change stream may have an empty batch without having ended. Only the driver's own cursor
 * returns from one, so the caller gets that. */
static appshard_cursor_t *change_stream_cursor(const target_t *target, concerns_t concerns,
                                               const operation_t *op)
{
    call_t call;
    call_start(&call, target, CALL_READ, concerns);
    read_t read;
    const status_t status = read_prepare(&call, op, REQUEST_ONE_COMMAND, &read);
    appshard_cursor_t *cursor;
    if (status) {
        cursor = cursor_failed(&status->error, status->reply);
    } else {
        cursor = appshard_cursor_wrap(server_cursor_release(server_aggregate(
            &call, read.request.collections.names.items[0], read.request.pipeline, op->opts)));
    }
    call_end(&call, status);
    return cursor;
}

/* Returns NULL where neither the target nor any stage names a logical collection. */
static appshard_cursor_t *routed_aggregate(const target_t *target, concerns_t concerns,
                                           const bson_t *pipeline, const bson_t *opts)
{
    arena_t arena = {0};
    const bson_t *stages = pipeline_stages(&arena, pipeline);
    appshard_cursor_t *cursor = NULL;
    const operation_t op = {.kind = OP_AGGREGATE, .body = stages, .opts = opts};
    if (read_is_change_stream(target, stages)) {
        cursor = change_stream_cursor(target, concerns, &op);
    } else if (target->state ||
               pipeline_names_logical(&target->router->config, target->database, stages)) {
        cursor = cursor_for_read(target, concerns, &op);
    }
    arena_free(&arena);
    return cursor;
}

appshard_cursor_t *appshard_collection_aggregate(appshard_collection_t *collection,
                                                 mongoc_query_flags_t flags, const bson_t *pipeline,
                                                 const bson_t *opts,
                                                 const mongoc_read_prefs_t *read_prefs)
{
    appshard_cursor_t *routed = routed_aggregate(
        &collection->target, collection_concerns(collection, read_prefs), pipeline, opts);
    if (routed) {
        return routed;
    }
    return appshard_cursor_wrap(
        mongoc_collection_aggregate(collection->driver, flags, pipeline, opts, read_prefs));
}

appshard_cursor_t *appshard_database_aggregate(appshard_t *shard, mongoc_client_t *client,
                                               mongoc_database_t *database, const bson_t *pipeline,
                                               const bson_t *opts,
                                               const mongoc_read_prefs_t *read_prefs)
{
    const target_t target = target_of_database(shard, client, mongoc_database_get_name(database));
    appshard_cursor_t *routed =
        routed_aggregate(&target, database_concerns(database, read_prefs), pipeline, opts);
    target_release(&target);
    if (routed) {
        return routed;
    }
    return appshard_cursor_wrap(mongoc_database_aggregate(database, pipeline, opts, read_prefs));
}
