#include "read/route.h"

#include "base/clock.h"
#include "base/lock.h"
#include "catalog/cache.h"
#include "catalog/cluster_placement.h"
#include "catalog/encryption.h"
#include "catalog/ownership.h"
#include "layout/names.h"
#include "plan/explain.h"
#include "plan/make_request.h"
#include "plan/schema.h"
#include "read/source.h"

enum { WARNING_INTERVAL_SECONDS = 60, MAX_UNION_WITHOUT_WARNING = 1024 };

static bool claim_warning(int64_t *warned_at)
{
    global_lock();
    const int64_t last = *warned_at;
    const bool is_due =
        last == 0 || clock_passed(last + WARNING_INTERVAL_SECONDS * MICROSECONDS_PER_SECOND);
    if (is_due) {
        *warned_at = clock_now();
    }
    global_unlock();
    return is_due;
}

void route_warn_of_scatter(call_t *call, const read_plan_t *plan)
{
    const table_t *table = plan->table;
    if (table->policy.scatter != SCATTER_WARN || !pruned_has_every_bucket(table, &plan->pruned)) {
        return;
    }
    if (claim_warning(&call->target.state->scatter_warned_at)) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "a call on %s reaches all %" PRIu32 " buckets; give it \"%s\" in the filter",
                   call_namespace(call, call->target.name), table_bucket_count(table),
                   table->key.items[0]);
    }
}

static counter_t routing_counter(const read_plan_t *plan)
{
    if (!table_is_partitioned(plan->table)) {
        return COUNTER_UNSPLIT;
    }
    if (read_plan_scatters(plan)) {
        return COUNTER_SCATTER;
    }
    return pruned_partitions_per_period(&plan->pruned) <= 1 ? COUNTER_TARGETED
                                                            : COUNTER_MULTI_BUCKET;
}

static void count_plan(collection_state_t *state, const operation_t *op, const read_plan_t *plan)
{
    counter_add(state, routing_counter(plan), 1);
    if (operation_is_read(op) && plan->access != ACCESS_DIRECT) {
        counter_add(state, plan->access == ACCESS_COVERED ? COUNTER_COVERED : COUNTER_FETCHED, 1);
    }
}

void route_note_plan(call_t *call, const operation_t *op, const read_plan_t *plan)
{
    count_plan(call->target.state, op, plan);
    route_warn_of_scatter(call, plan);
    if (call->target.router->logs_routes) {
        mongoc_log(MONGOC_LOG_LEVEL_DEBUG, "appshard", "%s",
                   read_plan_summary(&call->arena, call_logical(call), op, plan,
                                     catalog_periods(call, plan->table)));
    }
}

status_t route_plan(call_t *call, const operation_t *op, read_plan_t *plan)
{
    TRY(source_choose_server(call));
    TRY(catalog_open(call));
    TRY(source_check_has_switch(call, op));
    plan_input_t input = catalog_plan_input(call);
    input.reads_freely = !call_in_transaction(call) && !call->outer;
    bson_error_t error;
    if (!read_plan_make(&call->arena, &input, op, plan, &error)) {
        return status_from_error(call, &error, NULL);
    }
    route_note_plan(call, op, plan);
    return STATUS_OK;
}

collection_set_t route_known_collections(call_t *call, const read_plan_t *plan)
{
    const table_t *table = plan->table;
    const partitions_t partitions =
        read_plan_partitions(&call->arena, plan, catalog_periods(call, table));
    return (collection_set_t){
        .table = table,
        .names = partition_names(&call->arena, call_logical(call), table, &partitions),
        .partitions = partitions,
        .filter = plan->filter,
        .collated = plan->collated,
        .is_keyed = plan->pruned.keyed};
}

status_t route_check_ownership(call_t *call, const read_plan_t *plan,
                               const collection_set_t *collections)
{
    /* Where the filter leaves one bucket, whatever matches there belongs there. */
    if (pruned_partitions_per_period(&plan->pruned) <= 1) {
        return STATUS_OK;
    }
    return ownership_check_set(call, collections);
}

status_t route_plan_collections(call_t *call, const read_plan_t *plan,
                                collection_set_t *collections)
{
    const table_t *table = plan->table;
    if (table->period != PERIOD_NONE &&
        !pruned_within_periods(&plan->pruned, catalog_periods(call, table))) {
        TRY(catalog_refresh(call));
    }
    *collections = route_known_collections(call, plan);
    return route_check_ownership(call, plan, collections);
}

status_t route_table(call_t *call, const table_t *table, const bson_t *filter,
                     collection_set_t *collections)
{
    plan_input_t input = catalog_plan_input(call);
    input.opened = table;
    const read_plan_t plan =
        read_plan_direct(&call->arena, &input, filter, input.default_collation);
    return route_plan_collections(call, &plan, collections);
}

const bson_t *route_hinted_index(call_t *call, const operation_t *op, const table_t *table)
{
    arena_t *arena = &call->arena;
    bson_iter_t hint;
    if (!doc_find(op->opts, "hint", &hint)) {
        return NULL;
    }
    list_t indexes = list_new(arena);
    list_add(&indexes, DOC(arena, "key", "{", "_id", BCON_INT32(1), "}", "name", "_id_"));
    list_add_all(&indexes,
                 schema_indexes(arena, catalog_layout(call), table, catalog_record(call)->schema));
    return index_find(arena, indexes.doc, &hint);
}

status_t route_name_hint(call_t *call, const operation_t **op)
{
    arena_t *arena = &call->arena;
    bson_iter_t hint;
    if (!doc_find((*op)->opts, "hint", &hint) || !BSON_ITER_HOLDS_DOCUMENT(&hint)) {
        return STATUS_OK;
    }
    TRY(catalog_open(call));
    const table_t *table = catalog_plan_input(call).opened;
    if (!index_find(arena, schema_indexes(arena, catalog_layout(call), table, (schema_t){0}),
                    &hint)) {
        return STATUS_OK;
    }

    const bson_t *callers = schema_callers_indexes(arena, catalog_layout(call), table,
                                                   catalog_record(call)->schema.indexes);
    const bson_t *index = index_find_unambiguous(arena, callers, &hint);
    if (index) {
        bson_t *opts = doc_except(arena, (*op)->opts, NAMES("hint"));
        BSON_APPEND_UTF8(opts, "hint", doc_string(index, "name"));
        operation_t *named = operation_copy(arena, *op);
        named->opts = opts;
        *op = named;
    }
    return STATUS_OK;
}

/* A union takes its default collation from its first collection, and that one may be absent. So a
 * read of several collections names the default collation itself. */
static const bson_t *with_default_collation(call_t *call, const bson_t *opts)
{
    if (!catalog_plan_input(call).default_collation ||
        !doc_is_empty(doc_child(&call->arena, opts, "collation"))) {
        return opts;
    }
    bson_t *collated = doc_except(&call->arena, opts, NAMES("collation"));
    doc_append_only(collated, catalog_record(call)->schema.options, NAMES("collation"));
    return collated;
}

/* In a transaction several collections are read through $lookup, which before MongoDB 8.0 cannot
 * read a sharded collection there. */
static bool can_join(const call_t *call)
{
    return !cluster_placement_is_on(call) || call->catalog->server.is_8_or_later;
}

static status_t check_cluster_can_join(call_t *call, const read_request_t *request)
{
    const size_t count = request->collections.names.count;
    const bool has_pipeline = request->pipeline || request->strategy == READ_IN_PARTS;
    const bool uses_lookup = call_in_transaction(call) && has_pipeline && count > 1;
    if (uses_lookup && !can_join(call)) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "before MongoDB 8.0, a cluster cannot sort or pipe %zu collections "
                              "inside a transaction; narrow the filter to one bucket, or read "
                              "outside it",
                              count);
    }
    return STATUS_OK;
}

status_t route_check_union(call_t *call, const collection_set_t *collections)
{
    const size_t count = collections->names.count;
    const uint32_t most = layout_max_union(catalog_layout(call));
    if (count > most) {
        return status_refusal(call, APPSHARD_ERROR_LIMIT,
                              "this pipeline would name %zu collections of %s, and max_union is "
                              "%" PRIu32
                              "; narrow its filter, or raise max_union if the server has "
                              "the memory",
                              count, call_logical_namespace(call), most);
    }
    if (count > MAX_UNION_WITHOUT_WARNING && claim_warning(&call->target.state->union_warned_at)) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "a pipeline names %zu collections of %s, and the server's memory grows with the "
                   "square of that; narrow its filter",
                   count, call_logical_namespace(call));
    }
    return STATUS_OK;
}

status_t route_request(call_t *call, const operation_t *op, const collection_set_t *collections,
                       request_use_t use, read_request_t *request)
{
    arena_t *arena = &call->arena;
    operation_t *own_op = operation_copy(arena, op);
    request_flags_t flags = {
        .in_transaction = call_in_transaction(call),
        .is_small = call->own_transaction && doc_has(op->opts, "limit") && can_join(call) &&
                    collections->names.count <= layout_max_union(catalog_layout(call)),
        .in_facet = use == REQUEST_IN_FACET,
        .tagged = use == REQUEST_TAGGED,
        .allows_parts = use == REQUEST_PLAIN || use == REQUEST_TAGGED || use == REQUEST_IDS,
        .sized = op->kind == OP_FIND && (call->kind == CALL_WRITE || use == REQUEST_IDS) &&
                 encryption_is_on(call),
        .is_single_batch = use == REQUEST_SINGLE_BATCH,
        .may_have_covering_index = schema_may_have_covering_index(arena, collections, op)};
    if (collections->is_window) {
        own_op->opts = doc_except(arena, op->opts, NAMES("skip"));
    }
    if (collections->names.count > 1) {
        const bson_t *index = route_hinted_index(call, op, collections->table);
        flags.hint_may_omit_documents = index && !index_is_complete(arena, index);
        own_op->opts = with_default_collation(call, own_op->opts);
    }
    bson_error_t error;
    if (!read_request_make(arena, own_op, collections, flags, request, &error)) {
        return status_from_error(call, &error, NULL);
    }
    if (request->pipeline) {
        TRY(route_check_union(call, collections));
    }
    return check_cluster_can_join(call, request);
}
