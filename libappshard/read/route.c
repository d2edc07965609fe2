#include "read/route.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/path.h"
#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "layout/names.h"
#include "plan/cover.h"
#include "plan/explain.h"
#include "plan/schema.h"
#include "read/stream.h"
#include "read/subpipeline.h"

/* Past these a list of ids is no short cut, and the log is searched by the filter alone. */
enum { MAX_FETCHED_IDS = 100000, MAX_FETCHED_BYTES = 4 << 20, WARNING_INTERVAL_SECONDS = 60 };

static void warn_of_scatter(call_t *call, const read_plan_t *plan)
{
    collection_state_t *state = call->target.state;
    lock_shared();
    const bool due =
        state->warned_at == 0 ||
        clock_passed(state->warned_at + WARNING_INTERVAL_SECONDS * MICROSECONDS_PER_SECOND);
    state->warned_at = due ? bson_get_monotonic_time() : state->warned_at;
    unlock_shared();
    if (due) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "a call on %s reaches all %" PRIu32 " buckets; give it \"%s\" in the filter",
                   call_namespace(call, call->target.name), table_bucket_count(plan->table),
                   plan->table->key.items[0]);
    }
}

static void count_plan(collection_state_t *state, const operation_t *op, const read_plan_t *plan)
{
    const bool one = bitset_count(&plan->pruned.buckets) * bitset_count(&plan->pruned.values) <= 1;
    counter_t routing = one ? COUNTER_TARGETED : COUNTER_MULTI_BUCKET;
    if (!table_is_split(plan->table)) {
        routing = COUNTER_UNSPLIT;
    } else if (plan_scatters(plan)) {
        routing = COUNTER_SCATTER;
    }
    counter_add(state, routing, 1);
    if (plan->access != ACCESS_WHOLE && op->kind < OP_INSERT) {
        counter_add(state, plan->access == ACCESS_COVERED ? COUNTER_COVERED : COUNTER_FETCHED, 1);
    }
}

bool route_plan(call_t *call, const operation_t *op, read_plan_t *plan)
{
    if (!catalog_open(call)) {
        return false;
    }
    const plan_input_t input = catalog_plan_input(call);
    if (!read_plan_make(&call->arena, &input, op, plan, &call->failure.error)) {
        return false;
    }
    count_plan(call->target.state, op, plan);
    if (plan->table->policy.scatter == SCATTER_WARN &&
        pruned_has_every_bucket(plan->table, &plan->pruned)) {
        warn_of_scatter(call, plan);
    }
    if (call->target.router->logs_routes) {
        mongoc_log(MONGOC_LOG_LEVEL_DEBUG, "appshard", "%s",
                   plan_summary(&call->arena, call_logical(call), op, plan,
                                catalog_periods(call, plan->table)));
    }
    return true;
}

bool route_start(call_t *call, const read_plan_t *plan, collection_set_t *collections)
{
    const table_t *table = plan->table;
    if (table->period != PERIOD_NONE &&
        !pruned_within_periods(&plan->pruned, catalog_periods(call, table)) &&
        !catalog_refresh(call)) {
        return false;
    }
    *collections =
        (collection_set_t){.table = table, .filter = plan->filter, .collated = plan->collated};
    collections->partitions =
        read_plan_partitions(&call->arena, plan, catalog_periods(call, table));
    collections->names =
        partition_names(&call->arena, call_logical(call), table, &collections->partitions);
    return true;
}

static bool route_whole(call_t *call, const bson_t *filter, bool collated,
                        collection_set_t *collections)
{
    const plan_input_t input = catalog_plan_input(call);
    const read_plan_t plan = read_plan_whole(&call->arena, &input, filter, collated);
    return route_start(call, &plan, collections);
}

bool route_table(call_t *call, const table_t *table, const bson_t *filter,
                 collection_set_t *collections)
{
    plan_input_t input = catalog_plan_input(call);
    input.opened = table;
    const read_plan_t plan = read_plan_whole(&call->arena, &input, filter, input.default_collation);
    return route_start(call, &plan, collections);
}

static const bson_t *fetch_options(call_t *call, const operation_t *op, const table_t *log)
{
    arena_t *arena = &call->arena;
    strings_t fields = {0};
    VEC_PUSH(arena, fields, "_id");
    const strings_t placing = table_partition_key(arena, log);
    VEC_EACH (i, placing) {
        strings_add_once(arena, &fields, path_root(arena, placing.items[i]));
    }
    bson_t *opts = shared_read_options(arena, op->opts);
    BCON_APPEND(opts, "projection", BCON_DOCUMENT(projection_of(arena, &fields)), "limit",
                BCON_INT32(MAX_FETCHED_IDS + 1));
    return opts;
}

static void scope_from_postings(call_t *call, const table_t *log, routed_docs_t *routed,
                                collection_set_t *collections)
{
    destinations_t places = {0};
    destinations_group(call, log, routed, &places);
    if (places.count == 0) {
        VEC_PUSH(&call->arena, places, destination_of(call, log, first_partition(log)));
    }
    VEC_EACH (i, places) {
        VEC_PUSH(&call->arena, collections->partitions, places.items[i].partition);
        VEC_PUSH(&call->arena, collections->names, places.items[i].name);
    }
}

operation_t route_fetch_of(call_t *call, const operation_t *op, const read_plan_t *plan)
{
    return (operation_t){OP_FIND, filter_relax(&call->arena, &plan->table->fields, plan->filter),
                         NULL, fetch_options(call, op, layout_log(&call->catalog->layout))};
}

static bool fetch(call_t *call, const operation_t *op, const read_plan_t *plan,
                  collection_set_t *collections)
{
    arena_t *arena = &call->arena;
    const table_t *log = layout_log(&call->catalog->layout);
    const operation_t find = route_fetch_of(call, op, plan);
    collection_set_t rows;
    read_request_t request;
    if (!route_start(call, plan, &rows)) {
        return false;
    }
    rows.filter = find.filter;
    if (!route_request(call, &find, &rows, false, &request)) {
        return false;
    }
    stream_t *stream = stream_open(call, &request);
    list_t ids = list_new(arena);
    routed_docs_t routed = {0};
    const bson_t *row;
    while (ids.doc->len <= MAX_FETCHED_BYTES && stream_next(stream, &row)) {
        const bson_value_t id = doc_value(row, "_id");
        routed_doc_t routed_doc = {0};
        list_add_value(&ids, &id);
        if (place_stored(log, row, &routed_doc.partition, NULL) &&
            (routed.count == 0 || table_is_split(log))) {
            VEC_PUSH(arena, routed, routed_doc);
        }
    }
    stream_close(stream);
    if (call_failed(call)) {
        return false;
    }
    if (ids.count > MAX_FETCHED_IDS || ids.doc->len > MAX_FETCHED_BYTES) {
        return route_whole(call, plan->filter, plan->collated, collections);
    }
    *collections = (collection_set_t){.table = log, .collated = plan->collated};
    collections->filter = filter_and(arena, plan->filter, filter_by_ids(arena, &ids));
    scope_from_postings(call, log, &routed, collections);
    return true;
}

/* The hinted index, if it is one that every collection of the table has. */
static const bson_t *hinted_index(call_t *call, const operation_t *op, const table_t *table)
{
    arena_t *arena = &call->arena;
    bson_iter_t hint;
    if (!doc_find(op->opts, "hint", &hint)) {
        return NULL;
    }
    list_t indexes = list_new(arena);
    list_add(&indexes, DOC(arena, "key", "{", "_id", BCON_INT32(1), "}", "name", "_id_"));
    list_add_all(&indexes,
                 schema_indexes(arena, &call->catalog->layout, table, call->catalog->indexes));
    return index_find(arena, indexes.doc, &hint);
}

/* An absent collection has no indexes: it answers nothing where the server should name a missing
 * index, and it fails a pipeline that needs one. */
static bool depends_on_index(call_t *call, const operation_t *op,
                             const collection_set_t *collections)
{
    if (doc_mentions(collections->filter, NAMES("$text")) || filter_is_near(collections->filter)) {
        return true;
    }
    return doc_has(op->opts, "hint") &&
           (collections->names.count > 1 || !hinted_index(call, op, collections->table));
}

bool route_collections(call_t *call, const operation_t *op, const read_plan_t *plan,
                       collection_set_t *collections)
{
    if (!(plan->access == ACCESS_FETCH ? fetch(call, op, plan, collections)
                                       : route_start(call, plan, collections))) {
        return false;
    }
    if (plan->access == ACCESS_COVERED || !table_is_split(collections->table) ||
        !depends_on_index(call, op, collections)) {
        return true;
    }
    return catalog_refresh(call) && inventory_narrow(call, collections);
}

bool route_request(call_t *call, const operation_t *op, const collection_set_t *collections,
                   bool tagged, read_request_t *request)
{
    arena_t *arena = &call->arena;
    operation_t *kept = arena_alloc(arena, sizeof *kept);
    *kept = *op;
    request_flags_t flags = {
        .in_transaction = call_in_transaction(call),
        .in_facet = call->in_facet,
        .tagged = tagged,
        .index_covers = schema_index_may_cover(arena, &call->catalog->layout, collections, op)};
    if (collections->names.count > 1) {
        const bson_t *index = hinted_index(call, op, collections->table);
        flags.hint_skips = index && !index_is_complete(arena, index);
        /* A pipeline takes its default collation from its first collection, which may be absent. */
        if (catalog_plan_input(call).default_collation &&
            doc_is_empty(doc_child(arena, op->opts, "collation"))) {
            bson_t *opts = doc_except(arena, op->opts, NAMES("collation"));
            doc_append_only(opts, call->catalog->options, NAMES("collation"));
            kept->opts = opts;
        }
    }
    if (!request_make(arena, kept, collections, flags, request, &call->failure.error)) {
        return false;
    }
    const bool joins_in_transaction =
        flags.in_transaction && request->pipeline && collections->names.count > 1;
    return !joins_in_transaction || call->catalog->is_8_or_later ||
           !cluster_placement_is_on(call) ||
           CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "before MongoDB 8.0, a cluster cannot sort or pipe %zu collections inside a "
                     "transaction; narrow the filter to one bucket, or read outside it",
                     collections->names.count);
}

/* It gets one try, so the layouts are made sure of beforehand. */
static bool prepare_merge(call_t *call, const operation_t *op)
{
    if (!doc_mentions(op->body, NAMES("$merge"))) {
        return true;
    }
    call->has_merged = catalog_confirm(call);
    return call->has_merged;
}

bool route_read(call_t *call, const operation_t *op, read_request_t *request)
{
    operation_t rewritten = *op;
    read_plan_t plan;
    collection_set_t collections;
    if (!call->target.state) { /* only its stages name logical collections */
        *request = (read_request_t){
            .strategy = READ_PIPELINE,
            .collections = collection_set_of_one(&call->arena, NULL, call->target.name, NULL),
            .pipeline_opts = op->opts};
        request->op = memcpy(arena_alloc(&call->arena, sizeof *op), op, sizeof *op);
        return subpipeline_rewrite(call, op, &request->pipeline) && prepare_merge(call, op);
    }
    if (!route_plan(call, op, &plan) ||
        (op->kind == OP_AGGREGATE && !subpipeline_rewrite(call, op, &rewritten.body))) {
        return false;
    }
    return route_collections(call, op, &plan, &collections) &&
           route_request(call, &rewritten, &collections, false, request) && prepare_merge(call, op);
}
