#include "read/resolve.h"

#include "base/path.h"
#include "catalog/destination.h"
#include "catalog/inventory.h"
#include "plan/cover.h"
#include "read/stream.h"

/* A list of ids past these limits is no short cut, so the log is then searched by the filter. */
enum { MAX_FETCHED_IDS = 100000, MAX_FETCHED_BYTES = 4 << 20 };

/* The ids that a query table has given, and the partitions of the log that hold their documents. */
typedef struct {
    list_t ids;
    routed_docs_t partitions;
} fetched_t;

operation_t resolve_id_query(call_t *call, const operation_t *op, const read_plan_t *plan)
{
    arena_t *arena = &call->arena;
    /* Every row has the log's partition key, which tells where its document is. */
    const strings_t paths = table_partition_key(arena, catalog_log(call));
    strings_t fields = {0};
    VEC_PUSH(arena, fields, "_id");
    VEC_EACH (i, paths) {
        strings_add_once(arena, &fields, path_root(arena, paths.items[i]));
    }
    bson_t *opts = shared_read_options(arena, op->opts);
    BCON_APPEND(opts, "projection", BCON_DOCUMENT(projection_of(arena, &fields)), "limit",
                BCON_INT32(MAX_FETCHED_IDS + 1));
    return (operation_t){.kind = OP_FIND,
                         .filter = filter_relax(arena, &plan->table->fields, plan->filter),
                         .opts = opts};
}

static void add_row(call_t *call, const bson_t *row, fetched_t *fetched)
{
    const table_t *log = catalog_log(call);
    list_add_field(&fetched->ids, row, "_id");
    const bool may_add_partition = fetched->partitions.count == 0 || table_is_split(log);
    routed_doc_t routed = {0};
    if (may_add_partition && place_stored(log, row, &routed.partition, NULL)) {
        VEC_PUSH(&call->arena, fetched->partitions, routed);
    }
}

static status_t fetch_ids(call_t *call, const operation_t *op, const read_plan_t *plan,
                          fetched_t *fetched)
{
    const operation_t query = resolve_id_query(call, op, plan);
    collection_set_t buckets;
    TRY(route_plan_collections(call, plan, &buckets));
    buckets.filter = query.filter;
    read_request_t request;
    TRY(route_request(call, &query, &buckets, REQUEST_PLAIN, &request));
    stream_t *stream = stream_open(call, &request, NULL);
    while (fetched->ids.doc->len <= MAX_FETCHED_BYTES) {
        const bson_t *row;
        TRY(stream_next(stream, &row));
        if (!row) {
            break;
        }
        add_row(call, row, fetched);
    }
    stream_close(stream);
    return STATUS_OK;
}

/* Without any id the set still has one collection, so that the server validates the operation. */
static collection_set_t log_collections_of(call_t *call, fetched_t *fetched)
{
    const table_t *log = catalog_log(call);
    destinations_t distinct = {0};
    destinations_group(call, log, &fetched->partitions, &distinct);
    if (distinct.count == 0) {
        VEC_PUSH(&call->arena, distinct, destination_of(call, log, first_partition(log)));
    }
    collection_set_t collections = {.table = log};
    VEC_EACH (i, distinct) {
        VEC_PUSH(&call->arena, collections.partitions, distinct.items[i].partition);
        VEC_PUSH(&call->arena, collections.names, distinct.items[i].name);
    }
    return collections;
}

static status_t resolve_fetch(call_t *call, const operation_t *op, const read_plan_t *plan,
                              collection_set_t *collections)
{
    arena_t *arena = &call->arena;
    fetched_t fetched = {.ids = list_new(arena)};
    TRY(fetch_ids(call, op, plan, &fetched));
    if (fetched.ids.count > MAX_FETCHED_IDS || fetched.ids.doc->len > MAX_FETCHED_BYTES) {
        const plan_input_t input = catalog_plan_input(call);
        const read_plan_t whole = read_plan_whole(arena, &input, plan->filter, plan->collated);
        return route_plan_collections(call, &whole, collections);
    }
    *collections = log_collections_of(call, &fetched);
    collections->filter = filter_and(arena, plan->filter, filter_by_ids(arena, &fetched.ids));
    collections->collated = plan->collated;
    return STATUS_OK;
}

/* An absent collection has no indexes. It fails a pipeline that needs one, and it gives an empty
 * answer where a plain collection would report that the hinted index is missing. */
static bool needs_existing_collections(call_t *call, const operation_t *op,
                                       const collection_set_t *collections)
{
    if (doc_mentions(collections->filter, NAMES("$text")) || filter_is_near(collections->filter)) {
        return true;
    }
    return doc_has(op->opts, "hint") &&
           (collections->names.count > 1 || !route_hinted_index(call, op, collections->table));
}

status_t resolve_collections(call_t *call, const operation_t *op, const read_plan_t *plan,
                             collection_set_t *collections)
{
    if (plan->access == ACCESS_FETCH) {
        TRY(resolve_fetch(call, op, plan, collections));
    } else {
        TRY(route_plan_collections(call, plan, collections));
    }
    if (plan->access == ACCESS_COVERED || !table_is_split(collections->table) ||
        !needs_existing_collections(call, op, collections)) {
        return STATUS_OK;
    }
    /* Another process may have made the index that the operation needs. */
    TRY(catalog_refresh(call));
    return inventory_narrow(call, collections);
}
