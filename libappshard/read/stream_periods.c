#include "read/stream_periods.h"

#include "catalog/encryption.h"
#include "plan/cover.h"
#include "read/single_batch.h"
#include "read/stream_variant.h"

/* The pipeline ends with a document that has this field, if the record is unchanged. */
#define UNCHANGED_FIELD "_appshard_unchanged"

/* A find on more collections than this takes so long that a separate read of the record adds next
 * to nothing. */
enum { MAX_COLLECTIONS = 64 };

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the stream must come first. */
typedef struct {
    stream_t stream;
    bson_t *current;
    bson_iter_t batch;
} periods_stream_t;

static status_t next(stream_t *stream, const bson_t **doc)
{
    periods_stream_t *periods = (periods_stream_t *)stream;
    if (iter_next_doc(&periods->batch, periods->current) &&
        !bson_has_field(periods->current, UNCHANGED_FIELD)) {
        *doc = periods->current;
    }
    return STATUS_OK;
}

static const stream_variant_t STREAM_PERIODS = {
    .size = sizeof(periods_stream_t), .has_confirmed_layout = true, .next = next};
static const stream_variant_t STREAM_ONE_PERIOD = {.size = sizeof(periods_stream_t), .next = next};

static bool answer_is_likely_small(arena_t *arena, const operation_t *op, const read_plan_t *plan)
{
    const int64_t limit = doc_int(op->opts, "limit");
    return (limit > 0 && limit < SINGLE_BATCH_SIZE) || read_plan_is_selective(arena, plan);
}

static bool is_suitable(call_t *call, const operation_t *op, const read_plan_t *plan)
{
    const record_t *record = catalog_record(call);
    if (op->kind != OP_FIND || plan->table->period == PERIOD_NONE || !record_exists(record) ||
        record_is_resharding(record) || catalog_plan_input(call).default_collation) {
        return false;
    }
    /* This stream does not check the sizes of its results. */
    if (encryption_is_on(call)) {
        return false;
    }
    /* These filters need an index, which an absent collection lacks. */
    if (doc_mentions(op->filter, NAMES("$text")) || filter_is_near(op->filter)) {
        return false;
    }
    return answer_is_likely_small(&call->arena, op, plan) &&
           single_batch_is_possible(call, op->opts);
}

static const bson_t *command_for(call_t *call, const operation_t *op, const read_request_t *request)
{
    arena_t *arena = &call->arena;
    list_t stages = list_new(arena);
    list_add_all(&stages, request->pipeline);
    const bson_t *unchanged = record_unchanged_filter(arena, catalog_record(call));
    list_add(&stages, DOC(arena, "$unionWith", "{", "coll", LAYOUTS_COLLECTION, "pipeline", "[",
                          "{", "$match", BCON_DOCUMENT(unchanged), "}", "{", "$replaceWith", "{",
                          UNCHANGED_FIELD, BCON_BOOL(true), "}", "}", "]", "}"));
    bson_t *command =
        DOC(arena, "aggregate", BCON_UTF8(request->collections.names.items[0]), "pipeline",
            BCON_ARRAY(stages.doc), "cursor", "{", "batchSize", BCON_INT32(SINGLE_BATCH_SIZE), "}");
    doc_append_only(command, op->opts, NAMES("comment", "readConcern"));
    return command;
}

/* Returns -1 if the batch should end with the marker, and does not. */
static int64_t count_results(bson_iter_t batch, bool is_marked)
{
    bson_iter_t last = doc_iter(NULL);
    int64_t count = 0;
    for (; bson_iter_next(&batch); count++) {
        last = iter_children(&batch);
    }
    if (!is_marked) {
        return count;
    }
    return bson_iter_next(&last) && iter_is(&last, UNCHANGED_FIELD) ? count - 1 : -1;
}

/* The answer stands only if it has `enough` results. */
static status_t try_plan(call_t *call, const operation_t *op, const read_plan_t *plan,
                         int64_t enough, stream_t **stream)
{
    collection_set_t collections = route_known_collections(call, plan);
    collections.filter = op->filter;
    const size_t count = collections.names.count;
    const bool is_one_find =
        count == 1 && pruned_within_periods(&plan->pruned, catalog_periods(call, plan->table));
    if (count > MAX_COLLECTIONS || (is_one_find && enough == 0)) {
        return STATUS_OK;
    }
    read_request_t request;
    const status_t refused = route_request(
        call, op, &collections, is_one_find ? REQUEST_PLAIN : REQUEST_SINGLE_BATCH, &request);
    if (refused || request.strategy != (is_one_find ? READ_FIND : READ_PIPELINE)) {
        return STATUS_OK;
    }
    TRY(route_check_ownership(call, plan, &collections));
    bson_iter_t batch;
    bool answered;
    TRY(is_one_find
            ? single_batch_find(call, &request, &batch, &answered)
            : single_batch_run(call, &request, command_for(call, op, &request), &batch, &answered));
    if (answered && count_results(batch, !is_one_find) >= enough) {
        *stream =
            stream_new(call, is_one_find ? &STREAM_ONE_PERIOD : &STREAM_PERIODS, &request, NULL);
        periods_stream_t *periods = (periods_stream_t *)*stream;
        periods->batch = batch;
        periods->current = arena_doc(&call->arena);
    }
    return STATUS_OK;
}

status_t stream_periods_try(call_t *call, const operation_t *op, const read_plan_t *plan,
                            stream_t **stream)
{
    *stream = NULL;
    if (!is_suitable(call, op, plan)) {
        return STATUS_OK;
    }
    const shortcut_t shortcut =
        read_plan_shortcut(&call->arena, plan, op, catalog_periods(call, plan->table));
    if (shortcut.enough > 0) {
        TRY(try_plan(call, op, &shortcut.plan, shortcut.enough, stream));
    }
    return *stream ? STATUS_OK : try_plan(call, op, plan, 0, stream);
}

request_use_t stream_periods_explained_as(call_t *call, const operation_t *op,
                                          const read_plan_t *plan)
{
    if (!call->target.state || plan->access == ACCESS_FETCH || !is_suitable(call, op, plan)) {
        return REQUEST_ONE_COMMAND;
    }
    const size_t count = route_known_collections(call, plan).names.count;
    return count > 1 && count <= MAX_COLLECTIONS ? REQUEST_SINGLE_BATCH : REQUEST_ONE_COMMAND;
}
