/* The watch functions. read/change_stream.c says what each stream shows. */
#include "api/call_end.h"
#include "api/collection.h"
#include "catalog/router.h"
#include "read/change_stream.h"
#include "server/driver_quirks.h"

static mongoc_change_stream_t *open_stream(call_t *call, const change_stream_t *stream)
{

    mongoc_database_t *database = driver_open_database(call);
    mongoc_change_stream_t *opened =
        mongoc_database_watch(database, stream->stages, stream->options);
    mongoc_database_destroy(database);
    return opened;
}

static mongoc_change_stream_t *open_client_stream(call_t *call, const change_stream_t *stream)
{
    return driver_watch_client(call->target.client, stream->stages, stream->options);
}

typedef mongoc_change_stream_t *(*opener_t)(call_t *call, const change_stream_t *stream);

static mongoc_change_stream_t *watch(const target_t *target, concerns_t concerns, opener_t open,
                                     const bson_t *pipeline, const bson_t *opts)
{
    call_t call;
    call_start(&call, target, CALL_READ, concerns);
    change_stream_t stream = {opts, pipeline_stages(&call.arena, pipeline)};
    status_t status = STATUS_OK;
    if (target->state || change_stream_has_layouts(&target->router->config, target->database)) {
        status = change_stream_plan(&call, &stream);
    }
    if (status) {
        stream.stages = quirk_failed_change_stages(&call.arena, status->error.message);
    }
    mongoc_change_stream_t *opened = open(&call, &stream);
    call_end(&call, status);
    return opened;
}

mongoc_change_stream_t *appshard_collection_watch(const appshard_collection_t *collection,
                                                  const bson_t *pipeline, const bson_t *opts)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_watch(collection->driver, pipeline, opts);
    }
    return watch(&collection->target, collection_concerns(collection, NULL), open_stream, pipeline,
                 opts);
}

mongoc_change_stream_t *appshard_database_watch(appshard_t *shard, mongoc_client_t *client,
                                                const mongoc_database_t *database,
                                                const bson_t *pipeline, const bson_t *opts)
{
    const char *name = mongoc_database_get_name((mongoc_database_t *)database);
    const target_t target = target_of_database(shard, client, name);
    mongoc_change_stream_t *stream =
        watch(&target, database_concerns(database, NULL), open_stream, pipeline, opts);
    target_release(&target);
    return stream;
}

mongoc_change_stream_t *appshard_client_watch(appshard_t *shard, mongoc_client_t *client,
                                              const bson_t *pipeline, const bson_t *opts)
{
    const target_t target = target_of_database(shard, client, "admin");
    const concerns_t concerns = {.read_prefs = mongoc_client_get_read_prefs(client)};
    mongoc_change_stream_t *stream = watch(&target, concerns, open_client_stream, pipeline, opts);
    target_release(&target);
    return stream;
}
