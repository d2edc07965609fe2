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
enum { MOST_FETCHED_IDS = 100000, MOST_FETCHED_BYTES = 4 << 20, WARNING_INTERVAL_SECONDS = 60 };

static void warn_of_scatter(call_t *call, const plan_t *plan)
{
    binding_t *binding = call->target.binding;
    lock_shared();
    const bool due =
        binding->warned_at == 0 ||
        clock_passed(binding->warned_at + WARNING_INTERVAL_SECONDS * MICROSECONDS_PER_SECOND);
    binding->warned_at = due ? bson_get_monotonic_time() : binding->warned_at;
    unlock_shared();
    if (due) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "a call on %s reaches all %" PRIu32 " buckets; give it \"%s\" in the filter",
                   call_namespace(call, call->target.name), table_bucket_count(plan->table),
                   plan->table->key.items[0]);
    }
}

static void count_plan(binding_t *binding, const operation_t *op, const plan_t *plan)
{
    const bool one = bitset_count(&plan->reach.buckets) * bitset_count(&plan->reach.values) <= 1;
    counter_t routing = one ? COUNTER_TARGETED : COUNTER_MULTI_BUCKET;
    if (!table_is_split(plan->table)) {
        routing = COUNTER_UNSPLIT;
    } else if (plan_scatters(plan)) {
        routing = COUNTER_SCATTER;
    }
    binding_count(binding, routing, 1);
    if (plan->access != ACCESS_WHOLE && op->kind < OP_INSERT) {
        binding_count(binding, plan->access == ACCESS_COVERED ? COUNTER_COVERED : COUNTER_FETCHED,
                      1);
    }
}

bool route_plan(call_t *call, const operation_t *op, plan_t *plan)
{
    if (!catalog_open(call)) {
        return false;
    }
    const subject_t subject = catalog_subject(call);
    if (!plan_make(&call->scratch, &subject, op, plan, &call->failure.error)) {
        return false;
    }
    count_plan(call->target.binding, op, plan);
    if (plan->table->policy.scatter == SCATTER_WARN &&
        reach_has_every_bucket(plan->table, &plan->reach)) {
        warn_of_scatter(call, plan);
    }
    if (call->target.shard->logs_routes) {
        mongoc_log(MONGOC_LOG_LEVEL_DEBUG, "appshard", "%s",
                   plan_summary(&call->scratch, call_logical(call), op, plan,
                                catalog_periods(call, plan->table)));
    }
    return true;
}

bool route_start(call_t *call, const plan_t *plan, scope_t *scope)
{
    const table_t *table = plan->table;
    if (table->period != PERIOD_NONE &&
        !reach_within_periods(&plan->reach, catalog_periods(call, table)) &&
        !catalog_refresh(call)) {
        return false;
    }
    *scope = (scope_t){.table = table, .filter = plan->filter, .collated = plan->collated};
    scope->cells = plan_cells(&call->scratch, plan, catalog_periods(call, table));
    scope->names = cell_names(&call->scratch, call_logical(call), table, &scope->cells);
    return true;
}

static bool route_whole(call_t *call, const bson_t *filter, bool collated, scope_t *scope)
{
    const subject_t subject = catalog_subject(call);
    const plan_t plan = plan_whole(&call->scratch, &subject, filter, collated);
    return route_start(call, &plan, scope);
}

bool route_table(call_t *call, const table_t *table, const bson_t *filter, scope_t *scope)
{
    subject_t subject = catalog_subject(call);
    subject.opened = table;
    const plan_t plan = plan_whole(&call->scratch, &subject, filter, subject.default_collation);
    return route_start(call, &plan, scope);
}

scope_t scope_of_one(call_t *call, const table_t *table, const char *name, const bson_t *filter)
{
    scope_t scope = {.table = table, .filter = filter};
    VEC_PUSH(&call->scratch, scope.names, name);
    return scope;
}

static const bson_t *fetch_options(call_t *call, const operation_t *op, const table_t *log)
{
    scratch_t *scratch = &call->scratch;
    strings_t fields = {0};
    VEC_PUSH(scratch, fields, "_id");
    const strings_t placing = table_placing_paths(scratch, log);
    VEC_EACH (i, placing) {
        strings_add_once(scratch, &fields, path_root(scratch, placing.items[i]));
    }
    bson_t *opts = shared_read_options(scratch, op->opts);
    BCON_APPEND(opts, "projection", BCON_DOCUMENT(projection_of(scratch, &fields)), "limit",
                BCON_INT32(MOST_FETCHED_IDS + 1));
    return opts;
}

static void scope_from_postings(call_t *call, const table_t *log, postings_t *postings,
                                scope_t *scope)
{
    destinations_t places = {0};
    destinations_group(call, log, postings, &places);
    if (places.count == 0) {
        VEC_PUSH(&call->scratch, places, destination_of(call, log, cell_anchor(log)));
    }
    VEC_EACH (i, places) {
        VEC_PUSH(&call->scratch, scope->cells, places.items[i].cell);
        VEC_PUSH(&call->scratch, scope->names, places.items[i].name);
    }
}

operation_t route_fetch_of(call_t *call, const operation_t *op, const plan_t *plan)
{
    return (operation_t){OP_FIND, filter_relax(&call->scratch, &plan->table->fields, plan->filter),
                         NULL, fetch_options(call, op, layout_log(&call->catalog->layout))};
}

static bool fetch(call_t *call, const operation_t *op, const plan_t *plan, scope_t *scope)
{
    scratch_t *scratch = &call->scratch;
    const table_t *log = layout_log(&call->catalog->layout);
    const operation_t find = route_fetch_of(call, op, plan);
    scope_t rows;
    request_t request;
    if (!route_start(call, plan, &rows)) {
        return false;
    }
    rows.filter = find.filter;
    if (!route_request(call, &find, &rows, false, &request)) {
        return false;
    }
    stream_t *stream = stream_open(call, &request);
    list_t ids = list_new(scratch);
    postings_t postings = {0};
    const bson_t *row;
    while (ids.doc->len <= MOST_FETCHED_BYTES && stream_next(stream, &row)) {
        const bson_value_t id = doc_value(row, "_id");
        posting_t posting = {0};
        list_add_value(&ids, &id);
        if (place_stored(log, row, &posting.cell, NULL) &&
            (postings.count == 0 || table_is_split(log))) {
            VEC_PUSH(scratch, postings, posting);
        }
    }
    stream_close(stream);
    if (call_failed(call)) {
        return false;
    }
    if (ids.count > MOST_FETCHED_IDS || ids.doc->len > MOST_FETCHED_BYTES) {
        return route_whole(call, plan->filter, plan->collated, scope);
    }
    *scope = (scope_t){.table = log, .collated = plan->collated};
    scope->filter = filter_and(scratch, plan->filter, filter_by_ids(scratch, &ids));
    scope_from_postings(call, log, &postings, scope);
    return true;
}

/* The hinted index, if it is one that every collection of the table has. */
static const bson_t *hinted_index(call_t *call, const operation_t *op, const table_t *table)
{
    scratch_t *scratch = &call->scratch;
    bson_iter_t hint;
    if (!doc_find(op->opts, "hint", &hint)) {
        return NULL;
    }
    list_t indexes = list_new(scratch);
    list_add(&indexes, DOC(scratch, "key", "{", "_id", BCON_INT32(1), "}", "name", "_id_"));
    list_add_all(&indexes,
                 schema_indexes(scratch, &call->catalog->layout, table, call->catalog->indexes));
    return index_find(scratch, indexes.doc, &hint);
}

/* An absent collection has no indexes: it answers nothing where the server should name a missing
 * index, and it fails a pipeline that needs one. */
static bool depends_on_index(call_t *call, const operation_t *op, const scope_t *scope)
{
    if (doc_mentions(scope->filter, NAMES("$text")) || filter_is_near(scope->filter)) {
        return true;
    }
    return doc_has(op->opts, "hint") &&
           (scope->names.count > 1 || !hinted_index(call, op, scope->table));
}

bool route_scope(call_t *call, const operation_t *op, const plan_t *plan, scope_t *scope)
{
    if (!(plan->access == ACCESS_FETCH ? fetch(call, op, plan, scope)
                                       : route_start(call, plan, scope))) {
        return false;
    }
    if (plan->access == ACCESS_COVERED || !table_is_split(scope->table) ||
        !depends_on_index(call, op, scope)) {
        return true;
    }
    return catalog_refresh(call) && inventory_narrow(call, scope);
}

bool route_request(call_t *call, const operation_t *op, const scope_t *scope, bool tagged,
                   request_t *request)
{
    scratch_t *scratch = &call->scratch;
    operation_t *kept = scratch_alloc(scratch, sizeof *kept);
    *kept = *op;
    circumstances_t circumstances = {
        .in_transaction = call_in_transaction(call),
        .in_facet = call->in_facet,
        .tagged = tagged,
        .index_covers = schema_index_may_cover(scratch, &call->catalog->layout, scope, op)};
    if (scope->names.count > 1) {
        const bson_t *index = hinted_index(call, op, scope->table);
        circumstances.hint_skips = index && !index_is_complete(scratch, index);
        /* A pipeline takes its default collation from its first collection, which may be absent. */
        if (catalog_subject(call).default_collation &&
            doc_is_empty(doc_child(scratch, op->opts, "collation"))) {
            bson_t *opts = doc_except(scratch, op->opts, NAMES("collation"));
            doc_append_only(opts, call->catalog->options, NAMES("collation"));
            kept->opts = opts;
        }
    }
    if (!request_make(scratch, kept, scope, circumstances, request, &call->failure.error)) {
        return false;
    }
    const bool joins_in_transaction =
        circumstances.in_transaction && request->pipeline && scope->names.count > 1;
    return !joins_in_transaction || call->catalog->is_8_or_later || !spread_is_on(call) ||
           CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "before MongoDB 8.0, a cluster cannot sort or pipe %zu collections inside a "
                     "transaction; narrow the filter to one bucket, or read outside it",
                     scope->names.count);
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

bool route_read(call_t *call, const operation_t *op, request_t *request)
{
    operation_t rewritten = *op;
    plan_t plan;
    scope_t scope;
    if (!call->target.binding) { /* only its stages name logical collections */
        *request = (request_t){.shape = SHAPE_PIPELINE,
                               .scope = scope_of_one(call, NULL, call->target.name, NULL),
                               .pipeline_opts = op->opts};
        request->op = memcpy(scratch_alloc(&call->scratch, sizeof *op), op, sizeof *op);
        return nested_rewrite(call, op, &request->pipeline) && prepare_merge(call, op);
    }
    if (!route_plan(call, op, &plan) ||
        (op->kind == OP_AGGREGATE && !nested_rewrite(call, op, &rewritten.body))) {
        return false;
    }
    return route_scope(call, op, &plan, &scope) &&
           route_request(call, &rewritten, &scope, false, request) && prepare_merge(call, op);
}
