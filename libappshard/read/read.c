#include "read/read.h"

#include "catalog/cache.h"
#include "plan/stages.h"
#include "read/change_stream.h"
#include "read/resolve.h"
#include "read/source.h"
#include "read/stats_stage.h"
#include "read/stream_periods.h"
#include "read/subpipeline.h"

static status_t prepare_planned(call_t *call, const operation_t *op, const read_plan_t *plan,
                                request_use_t use, read_t *read)
{
    operation_t rewritten = *op;
    if (op->kind == OP_AGGREGATE) {
        TRY(subpipeline_rewrite(call, op, &read->joins, &rewritten.body));
    }
    collection_set_t collections;
    TRY(resolve_collections(call, op, plan, &collections));
    return route_request(call, &rewritten, &collections, use, &read->request);
}

/* Returns the request for a pipeline on that one collection, which still lacks its stages. */
static read_request_t request_as_given(arena_t *arena, const operation_t *op,
                                       const char *collection)
{
    return (read_request_t){.strategy = READ_PIPELINE,
                            .collections = collection_set_of_one(arena, NULL, collection, NULL),
                            .op = operation_copy(arena, op),
                            .pipeline_opts = op->opts};
}

/* The pipeline runs where the caller sent it, and only its stages name logical collections. */
static status_t prepare_unlisted(call_t *call, const operation_t *op, read_t *read)
{
    TRY(source_choose_server(call));
    read->request = request_as_given(&call->arena, op, call->target.name);
    return subpipeline_rewrite(call, op, &read->joins, &read->request.pipeline);
}

static status_t prepare_change_stream(call_t *call, const operation_t *op, read_t *read)
{
    arena_t *arena = &call->arena;
    change_stream_t stream = {doc_child(arena, op->body, "0.$changeStream"),
                              pipeline_stages_after(arena, op->body, 1)};
    const bool is_well_formed = stream.options != NULL;
    TRY(change_stream_plan(call, &stream));
    list_t stages = list_new(arena);
    list_add(&stages, is_well_formed ? DOC(arena, "$changeStream", BCON_DOCUMENT(stream.options))
                                     : pipeline_stage_at(arena, op->body, 0));
    list_add_all(&stages, stream.stages);
    read->request = request_as_given(arena, op, "");
    read->request.pipeline = stages.doc;
    return STATUS_OK;
}

static status_t prepare_stats(call_t *call, const operation_t *op, read_t *read)
{
    arena_t *arena = &call->arena;
    list_t stages = list_new(arena);
    const char *collection;
    TRY(stats_stage_replace(call, catalog_plan_input(call).opened,
                            pipeline_stage_at(arena, op->body, 0), &stages, &collection));
    list_add_all(&stages, pipeline_stages_after(arena, op->body, 1));
    operation_t replaced = *op;
    replaced.body = stages.doc;
    read->request = request_as_given(arena, &replaced, collection);
    return subpipeline_rewrite(call, &replaced, &read->joins, &read->request.pipeline);
}

bool read_is_change_stream(const target_t *target, const bson_t *pipeline)
{
    if (!pipeline_is_change_stream(pipeline)) {
        return false;
    }
    return target->state || (target->name[0] == '\0' &&
                             change_stream_has_layouts(&target->router->config, target->database));
}

static status_t confirm_before_merge(call_t *call, const operation_t *op, read_t *read)
{
    /* A second try could apply a $merge twice. So the layouts are confirmed before it is sent,
     * while the read can still start again. */
    if (doc_mentions(op->body, NAMES("$merge"))) {
        TRY(catalog_confirm(call, &read->joins, false));
        read->sends_merge = true;
    }
    return STATUS_OK;
}

status_t read_prepare(call_t *call, const operation_t *op, request_use_t use, read_t *read)
{
    *read = (read_t){0};
    if (read_is_change_stream(&call->target, op->body)) {
        return prepare_change_stream(call, op, read);
    }
    const bool is_of_stats =
        call->target.state && op->kind == OP_AGGREGATE && stats_stage_leads(op->body);
    TRY(is_of_stats ? catalog_refresh(call) : STATUS_OK);
    if (is_of_stats && table_is_partitioned(catalog_plan_input(call).opened)) {
        TRY(prepare_stats(call, op, read));
    } else if (call->target.state) {
        read_plan_t plan;
        TRY(route_name_hint(call, &op));
        TRY(route_plan(call, op, &plan));
        TRY(prepare_planned(call, op, &plan, use, read));
    } else {
        TRY(prepare_unlisted(call, op, read));
    }
    return confirm_before_merge(call, op, read);
}

static status_t open_find(call_t *call, const operation_t *op, read_t *read, stream_t **stream)
{
    *read = (read_t){0};
    read_plan_t plan;
    TRY(route_name_hint(call, &op));
    TRY(route_plan(call, op, &plan));
    if (plan.access != ACCESS_FETCH) {
        TRY(stream_periods_try(call, op, &plan, stream));
    }
    if (*stream) {
        read->request.strategy = READ_PIPELINE;
        return STATUS_OK;
    }
    return prepare_planned(call, op, &plan, REQUEST_PLAIN, read);
}

status_t read_open(call_t *call, const operation_t *op, read_t *read, stream_t **stream)
{
    *stream = NULL;
    if (op->kind == OP_FIND && call->target.state) {
        TRY(open_find(call, op, read, stream));
    } else {
        TRY(read_prepare(call, op, REQUEST_PLAIN, read));
    }
    if (!*stream) {
        *stream = stream_open(call, &read->request, &read->joins);
    }
    return STATUS_OK;
}

/* A purge drops whole periods, and the server kills a query whose collection is dropped. */
static bool may_be_killed_by_purge(const call_t *call, status_t failure)
{
    return status_has_code(failure, SERVER_QUERY_PLAN_KILLED) && !call_in_transaction(call) &&
           call->catalog && layout_longest_period(catalog_layout(call)) != PERIOD_NONE;
}

status_t read_restart_after(call_t *call, retry_t *retry, status_t failure, const read_t *read)
{
    const bool switched = restart_is_due(call, failure, NULL, read ? &read->joins : NULL);
    if (!switched && !may_be_killed_by_purge(call, failure)) {
        return failure;
    }
    if (read && read->sends_merge && !call->in_callers_transaction) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "%s was resharded or purged under a pipeline with $merge, which may "
                              "have written some of its documents",
                              call_namespace(call, call->target.name));
    }
    return restart_call(call, retry, failure);
}
