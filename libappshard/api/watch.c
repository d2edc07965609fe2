/* Watches a logical collection. That is one change stream on the database, which is narrowed to the
 * table's physical collections and shows them under the logical name. */
#include "api/call_end.h"
#include "api/collection.h"
#include "catalog/cache.h"
#include "layout/names.h"
#include "server/driver_quirks.h"

/* Keeps the changes to the table's documents. An event on a collection as a whole, such as a drop,
 * would come once for each physical collection, so it is kept only for the first partition. */
static const bson_t *match_table_stage(call_t *call, const table_t *table)
{
    arena_t *arena = &call->arena;
    const char *pattern = partition_names_regex(arena, call_logical(call), table);
    const char *first = catalog_partition_name(call, table, first_partition(table));
    const bson_t *changes_document =
        DOC(arena, "ns.coll", "{", "$regex", BCON_UTF8(pattern), "}", "operationType", "{", "$in",
            "[", "insert", "update", "replace", "delete", "]", "}");
    return DOC(arena, "$match", "{", "$or", "[", BCON_DOCUMENT(changes_document), "{", "ns.coll",
               BCON_UTF8(first), "}", "{", "operationType", "invalidate", "}", "]", "}");
}

/* After a reshard the documents are under other names, and the stream would go quiet without an
 * error. The reshard renames the first partition, so the stream is made to fail at that event. */
static const bson_t *fail_at_reshard_stage(arena_t *arena)
{
    const bson_t *renamed_by_reshard =
        DOC(arena, "$regexMatch", "{", "input", "$to.coll", "regex", "_(old|g)[0-9]+(_|$)", "}");
    return quirk_failing_stage(arena, renamed_by_reshard,
                               ERROR_PREFIX "the collection was resharded; watch it anew");
}

/* An `invalidate` event has no namespace, and must not be given one. */
static const bson_t *logical_name_stage(call_t *call)
{
    return DOC(&call->arena, "$set", "{", "ns", "{", "$cond", "[", "$ns", "{", "db", "$ns.db",
               "coll", "{", "$literal", BCON_UTF8(call->target.name), "}", "}", "$$REMOVE", "]",
               "}", "}");
}

static mongoc_change_stream_t *watch_table(call_t *call, const table_t *table,
                                           const bson_t *pipeline, const bson_t *opts)
{
    arena_t *arena = &call->arena;
    list_t stages = list_new(arena);
    list_add(&stages, match_table_stage(call, table));
    list_add(&stages, fail_at_reshard_stage(arena));
    list_add(&stages, logical_name_stage(call));
    list_add_all(&stages, pipeline_stages(arena, pipeline));
    mongoc_database_t *database = driver_open_database(call);
    mongoc_change_stream_t *stream = mongoc_database_watch(database, stages.doc, opts);
    mongoc_database_destroy(database);
    return stream;
}

/* Whether the table is one physical collection, under the very name that the caller opened. */
static bool is_stored_under_own_name(const table_t *table)
{
    return !table_is_partitioned(table) && table->generation == 1;
}

mongoc_change_stream_t *appshard_collection_watch(const appshard_collection_t *collection,
                                                  const bson_t *pipeline, const bson_t *opts)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_watch(collection->plain, pipeline, opts);
    }
    call_t call;
    call_start(&call, &collection->target, CALL_READ, collection_concerns(collection, NULL));
    const status_t status = catalog_refresh(&call);
    mongoc_change_stream_t *stream;
    if (status) {
        stream = quirk_failed_change_stream(collection->plain, status->error.message, opts);
    } else if (is_stored_under_own_name(catalog_plan_input(&call).opened)) {
        stream = mongoc_collection_watch(collection->plain, pipeline, opts);
    } else {
        stream = watch_table(&call, catalog_plan_input(&call).opened, pipeline, opts);
    }
    call_end(&call, status);
    return stream;
}
