#include "read/fetch.h"

#include "catalog/catalog.h"
#include "catalog/destination.h"
#include "layout/order.h"
#include "plan/cover.h"
#include "plan/stages.h"
#include "read/stream_periods.h"

/* A list of ids past this size or MAX_FETCHED_IDS is no short cut, so the log is then searched by
 * the filter. */
enum { MAX_FETCHED_BYTES = 4 << 20 };

/* A busy key may gain ids during every read. While it loses none, the answer has all that matched
 * throughout, and the second read of the log stands. If it keeps losing ids too, the fetch gives up
 * and searches the log by the filter. That is a single read, so it needs no check. */
enum { MAX_READS_OF_GROWING_KEY = 2, MAX_READS_BY_IDS = 8 };

/* The ids that a query table has given, and the partitions of the log that hold their documents. */
typedef struct {
    list_t ids;
    routed_docs_t partitions;
} fetched_t;

static bool is_absent_or_between(const bson_t *opts, const char *name, int64_t least, int64_t most)
{
    bson_iter_t option;
    if (!doc_find(opts, name, &option)) {
        return true;
    }
    return BSON_ITER_HOLDS_INT(&option) && bson_iter_as_int64(&option) >= least &&
           bson_iter_as_int64(&option) <= most;
}

/* Under a collation an id can match other documents of the log, which lie outside the window. */
static bool can_have_window(call_t *call, const operation_t *op, const read_plan_t *plan)
{
    return op->kind == OP_FIND && !plan->collated && doc_has(op->opts, "limit") &&
           is_absent_or_between(op->opts, "limit", 1, MAX_FETCHED_IDS) &&
           is_absent_or_between(op->opts, "skip", 0, INT64_MAX) &&
           rows_decide_matches(&call->arena, &plan->table->fields, op);
}

static operation_t id_query_of(call_t *call, const fetch_t *fetch)
{
    arena_t *arena = &call->arena;
    /* Every row has the log's partition key, which tells where its document is. */
    const bson_t *projection = table_partition_key_projection(arena, catalog_log(call));
    bson_t *opts = shared_read_options(arena, fetch->op.opts);
    BSON_APPEND_DOCUMENT(opts, "projection", projection);
    const bson_t *filter = fetch->plan.filter;
    if (fetch->has_window) {
        doc_append_only(opts, fetch->op.opts, NAMES("sort", "skip", "limit"));
    } else {
        BSON_APPEND_INT32(opts, "limit", MAX_FETCHED_IDS + 1);
        filter = filter_relax(arena, &fetch->plan.table->fields, filter);
    }
    return (operation_t){.kind = OP_FIND, .filter = filter, .opts = opts};
}

static fetch_t fetch_of(call_t *call, const operation_t *op, const read_plan_t *plan)
{
    return (fetch_t){.op = *op, .plan = *plan, .has_window = can_have_window(call, op, plan)};
}

operation_t fetch_id_query(call_t *call, const operation_t *op, const read_plan_t *plan)
{
    const fetch_t fetch = fetch_of(call, op, plan);
    return id_query_of(call, &fetch);
}

static status_t open_id_query(call_t *call, const fetch_t *fetch, stream_t **stream)
{
    const operation_t id_query = id_query_of(call, fetch);
    TRY(stream_periods_try(call, &id_query, &fetch->plan, stream));
    if (*stream) {
        return STATUS_OK;
    }
    collection_set_t buckets;
    TRY(route_plan_collections(call, &fetch->plan, &buckets));
    buckets.filter = id_query.filter;
    read_request_t request;
    TRY(route_request(call, &id_query, &buckets, REQUEST_IDS, &request));
    *stream = stream_open_direct(call, &request, NULL);
    return STATUS_OK;
}

static void add_row(call_t *call, const bson_t *row, fetched_t *fetched)
{
    const table_t *log = catalog_log(call);
    list_add_field(&fetched->ids, row, "_id");
    const bool may_add_partition = fetched->partitions.count == 0 || table_is_partitioned(log);
    routed_doc_t routed = {0};
    if (may_add_partition && place_stored(log, row, &routed.partition, NULL)) {
        VEC_PUSH(&call->arena, fetched->partitions, routed);
    }
}

static status_t fetch_ids(call_t *call, const fetch_t *fetch, fetched_t *fetched)
{
    *fetched = (fetched_t){.ids = list_new(&call->arena)};
    stream_t *stream;
    TRY(open_id_query(call, fetch, &stream));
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

static bool are_too_many(const list_t *ids)
{
    return ids->count > MAX_FETCHED_IDS || ids->doc->len > MAX_FETCHED_BYTES;
}

static status_t route_by_filter(call_t *call, const read_plan_t *plan,
                                collection_set_t *collections)
{
    const plan_input_t input = catalog_plan_input(call);
    const read_plan_t direct = read_plan_direct(&call->arena, &input, plan->filter, plan->collated);
    bson_error_t error;
    if (!read_plan_check_scatter(&direct, &error)) {
        return status_from_error(call, &error, NULL);
    }
    route_warn_of_scatter(call, &direct);
    return route_plan_collections(call, &direct, collections);
}

static status_t route_by_ids(call_t *call, fetch_t *fetch, fetched_t *fetched,
                             collection_set_t *collections)
{
    arena_t *arena = &call->arena;
    if (are_too_many(&fetched->ids)) {
        return route_by_filter(call, &fetch->plan, collections);
    }
    *collections = log_collections_of(call, fetched);
    collections->filter =
        filter_and(arena, fetch->plan.filter, filter_by_ids(arena, &fetched->ids));
    collections->collated = fetch->plan.collated;
    fetch->ids = fetched->ids;
    fetch->names = collections->names;
    /* A pipeline that writes must not be sent twice, so its first answer stands. */
    const bool writes = doc_mentions(fetch->op.body, NAMES("$out", "$merge"));
    if (fetch->ids.count > 0 && (fetch->has_window || !call_in_transaction(call)) && !writes) {
        collections->fetch = fetch;
        collections->is_window = fetch->has_window;
    }
    return STATUS_OK;
}

status_t fetch_start(call_t *call, const operation_t *op, const read_plan_t *plan,
                     collection_set_t *collections)
{
    fetch_t *fetch = arena_alloc(&call->arena, sizeof *fetch);
    *fetch = fetch_of(call, op, plan);
    fetched_t fetched;
    TRY(fetch_ids(call, fetch, &fetched));
    return route_by_ids(call, fetch, &fetched, collections);
}

/* ---- Checking an answer ---- */

int64_t fetch_matches_in(arena_t *arena, const operation_t *op, const docs_t *results)
{
    if (op->kind == OP_FIND) {
        return (int64_t)results->count;
    }
    if (results->count == 1 && pipeline_is_drivers_count(arena, op->body)) {
        return doc_int(results->items[0], "n");
    }
    return 0;
}

static bool answer_proves_itself(const fetch_t *fetch, int64_t matches)
{
    const operation_t *op = &fetch->op;
    if (matches == fetch->ids.count) {
        return true;
    }
    const bool takes_any_matches = !doc_has(op->opts, "sort") && !filter_is_near(op->filter);
    return takes_any_matches && matches > 0 && matches == doc_int(op->opts, "limit");
}

static bool has_all_ids(arena_t *arena, const list_t *ids, const list_t *wanted)
{
    const arena_t mark = *arena;
    VEC(bson_value_t) sorted = {0};
    DOC_EACH (id, ids->doc) {
        VEC_PUSH(arena, sorted, iter_value(&id));
    }
    if (sorted.count > 0) {
        qsort(sorted.items, sorted.count, sizeof *sorted.items, value_compare_untyped);
    }
    bool has_all = true;
    DOC_EACH (id, wanted->doc) {
        const bson_value_t value = iter_value(&id);
        if (sorted.count == 0 ||
            !bsearch(&value, sorted.items, sorted.count, sizeof value, value_compare_untyped)) {
            has_all = false;
            break;
        }
    }
    arena_rewind(arena, &mark);
    return has_all;
}

/* Whether the last read of the log has looked wherever the newer rows point. A document that has
 * moved keeps its id, but may be in another collection. */
static bool has_read_all_of(call_t *call, const fetch_t *fetch, fetched_t *newer)
{
    if (newer->ids.count == 0) {
        return true;
    }
    const collection_set_t needed = log_collections_of(call, newer);
    VEC_EACH (i, needed.names) {
        if (!strings_contain(&fetch->names, needed.names.items[i])) {
            return false;
        }
    }
    return has_all_ids(&call->arena, &fetch->ids, &newer->ids);
}

status_t fetch_recheck(call_t *call, int64_t matches, collection_set_t *collections, bool *is_stale)
{
    fetch_t *fetch = collections->fetch;
    *is_stale = false;
    if (answer_proves_itself(fetch, matches)) {
        return STATUS_OK;
    }
    const bool had_window = fetch->has_window;
    fetch->has_window = false;
    fetched_t newer;
    TRY(fetch_ids(call, fetch, &newer));
    if (had_window) {
        *is_stale = true;
        return route_by_ids(call, fetch, &newer, collections);
    }
    if (!are_too_many(&newer.ids) && has_read_all_of(call, fetch, &newer)) {
        return STATUS_OK;
    }
    fetch->log_reads++;
    const bool has_only_grown =
        newer.ids.count > fetch->ids.count && has_all_ids(&call->arena, &newer.ids, &fetch->ids);
    fetch->has_lost_ids = fetch->has_lost_ids || !has_only_grown;
    if (!fetch->has_lost_ids && fetch->log_reads == MAX_READS_OF_GROWING_KEY) {
        return STATUS_OK;
    }
    *is_stale = true;
    if (fetch->log_reads == MAX_READS_BY_IDS) {
        return route_by_filter(call, &fetch->plan, collections);
    }
    return route_by_ids(call, fetch, &newer, collections);
}
