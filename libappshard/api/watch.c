/* One change stream on the database, narrowed to the table's collections and given their
 * logical name. */
#include "api/collection.h"
#include "catalog/catalog.h"
#include "layout/names.h"
#include "server/commands.h"

/* What happens to one collection as a whole is shown only for the first partition. */
static const bson_t *narrowed(call_t *call, const table_t *table, const bson_t *callers)
{
    arena_t *arena = &call->arena;
    const char *anchor = partition_name(arena, call_logical(call), table, first_partition(table));
    list_t stages = list_new(arena);
    list_add(&stages, DOC(arena, "$match", "{", "$or", "[", "{", "ns.coll", "{", "$regex",
                          BCON_UTF8(names_pattern(arena, call_logical(call), table)), "}",
                          "operationType", "{", "$in", "[", "insert", "update", "replace", "delete",
                          "]", "}", "}", "{", "ns.coll", BCON_UTF8(anchor), "}", "{",
                          "operationType", "invalidate", "}", "]", "}"));
    /* A reshard renames the first partition, and the stream would go quiet. The server quotes this
     * text. */
    list_add(&stages, DOC(arena, "$match", "{", "$expr", "{", "$toInt", "{", "$cond", "[", "{",
                          "$regexMatch", "{", "input", "$to.coll", "regex", "_(old|g)[0-9]+(_|$)",
                          "}", "}", "appshard: the collection was resharded; watch it anew",
                          BCON_INT32(1), "]", "}", "}", "}"));
    list_add(&stages, DOC(arena, "$set", "{", "ns", "{", "$cond", "[", "$ns", "{", "db", "$ns.db",
                          "coll", "{", "$literal", BCON_UTF8(call->target.name), "}", "}",
                          "$$REMOVE", "]", "}", "}"));
    list_add_all(&stages, pipeline_stages(arena, callers));
    return stages.doc;
}

static mongoc_change_stream_t *watch_database(call_t *call, const bson_t *pipeline,
                                              const bson_t *opts)
{
    mongoc_database_t *database = driver_open_database(call);
    mongoc_change_stream_t *stream = mongoc_database_watch(database, pipeline, opts);
    mongoc_database_destroy(database);
    return stream;
}

mongoc_change_stream_t *appshard_collection_watch(const appshard_collection_t *collection,
                                                  const bson_t *pipeline, const bson_t *opts)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_watch(collection->plain, pipeline, opts);
    }
    call_t call;
    call_start(&call, &collection->target, collection_concerns(collection, NULL));
    mongoc_change_stream_t *stream;
    if (!catalog_refresh(&call)) {
        /* The driver's type cannot carry an error of ours. The server quotes an unknown stage. */
        stream = mongoc_collection_watch(
            collection->plain,
            DOC(&call.arena, "0", "{", BCON_UTF8(call.failure.error.message), "{", "}", "}"), opts);
    } else {
        const table_t *table = catalog_plan_input(&call).opened;
        const bool is_itself = !table_is_split(table) && table->generation == 1;
        stream = is_itself ? mongoc_collection_watch(collection->plain, pipeline, opts)
                           : watch_database(&call, narrowed(&call, table, pipeline), opts);
    }
    call_finish(&call);
    return stream;
}
