/* appshard_explain(): reports how a command would be routed, and on request what its reads cost. */
#include "plan/explain.h"
#include "admin/job.h"
#include "api/call_end.h"
#include "base/clock.h"
#include "catalog/cache.h"
#include "layout/names.h"
#include "plan/parse.h"
#include "read/fetch.h"
#include "read/resolve.h"
#include "read/stage_reference.h"
#include "read/stream_periods.h"
#include "read/subpipeline.h"
#include "server/commands.h"
#include "write/planning.h"

/* What the server's own `explain` says that some reads have cost. */
typedef struct {
    int64_t documents;
    int64_t keys;
    int64_t microseconds;
} read_cost_t;

static status_t explain_insert(call_t *call, const layout_t *layout, const parsed_command_t *parsed,
                               bson_t *report)
{
    arena_t *arena = &call->arena;
    strings_t names = {0};
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        VEC_EACH (i, parsed->ops) {
            partition_t partition;
            bson_error_t error;
            if (!place_new(table, parsed->ops.items[i].body, NULL, &partition, &error)) {
                return status_from_error(call, &error, NULL);
            }
            strings_add_once(arena, &names,
                             partition_name(arena, call_logical(call), table, partition));
        }
    }
    BSON_APPEND_UTF8(report, "operation", "insert");
    BSON_APPEND_UTF8(report, "table", call_logical(call));
    BSON_APPEND_UTF8(report, "access", "whole");
    BSON_APPEND_BOOL(report, "covered", false);
    BSON_APPEND_UTF8(report, "routing", "targeted");
    BSON_APPEND_ARRAY(report, "collections", list_of_strings(arena, &names));
    BSON_APPEND_UTF8(report, "reason", "a document goes to one collection of each table");
    explain_add(report, "warning",
                names.count > layout->tables.count ? explain_many_collections(arena, names.count)
                                                   : NULL);
    return STATUS_OK;
}

/* The server's answer has totals at many depths, for stages and for shards. Each total includes
 * those that are nested in it, so only the outermost ones are added. */
static void add_totals(const bson_iter_t *part, read_cost_t *cost)
{
    bson_iter_t documents = iter_children(part);
    bson_iter_t keys = documents;
    if (bson_iter_find(&documents, "totalDocsExamined") &&
        bson_iter_find(&keys, "totalKeysExamined")) {
        cost->documents += bson_iter_as_int64(&documents);
        cost->keys += bson_iter_as_int64(&keys);
        return;
    }
    ITER_EACH (child, part) {
        add_totals(&child, cost);
    }
}

static status_t measure_command(call_t *call, const bson_t *command, read_cost_t *cost)
{
    const bson_t *explain =
        DOC(&call->arena, "explain", BCON_DOCUMENT(command), "verbosity", "executionStats");
    const int64_t start = clock_now();
    const bson_t *reply;
    TRY(run_command_without_concerns(call, explain, &reply));
    cost->microseconds += clock_now() - start;
    DOC_EACH (part, reply) {
        /* The reply echoes the command, whose own fields could look like totals. */
        if (!iter_is(&part, "command")) {
            add_totals(&part, cost);
        }
    }
    return STATUS_OK;
}

static status_t measure_read(call_t *call, const operation_t *op,
                             const collection_set_t *collections, request_use_t use,
                             read_cost_t *cost)
{
    read_request_t request;
    TRY(route_request(call, op, collections, use, &request));
    /* READ_CONCAT sends one find to each collection, and read_request_command() gives only the
     * first. */
    const strings_t names = request.collections.names;
    const size_t commands = request.strategy == READ_CONCAT ? names.count : 1;
    for (size_t i = 0; i < commands; i++) {
        request.collections.names.items = names.items + i;
        TRY(measure_command(call, read_request_command(&call->arena, &request), cost));
    }
    return STATUS_OK;
}

static status_t measure_id_query(call_t *call, const operation_t *op, const read_plan_t *plan,
                                 read_cost_t *cost)
{
    const operation_t id_query = fetch_id_query(call, op, plan);
    collection_set_t collections;
    TRY(route_plan_collections(call, plan, &collections));
    collections.filter = id_query.filter;
    return measure_read(call, &id_query, &collections, REQUEST_ONE_COMMAND, cost);
}

/* Returns the read to measure: a find or a pipeline itself, and for any other operation the search
 * for its documents. */
static operation_t read_to_measure(arena_t *arena, const operation_t *op)
{
    operation_t read = *op;
    if (op->kind == OP_AGGREGATE && !doc_has(op->opts, "cursor")) {
        bson_t *with_cursor = DOC(arena, "cursor", "{", "}");
        doc_append_all(with_cursor, op->opts);
        read.opts = with_cursor;
    }
    if (op->kind == OP_FIND || op->kind == OP_AGGREGATE) {
        return read;
    }
    bson_t *opts = doc_only(arena, op->opts, NAMES("collation", "hint", "sort", "let"));
    if (!operation_is_read(op) && !operation_is_multi(op)) {
        BSON_APPEND_INT32(opts, "limit", 1);
    }
    return (operation_t){.kind = OP_FIND, .filter = op->filter, .opts = opts};
}

static status_t report_cost(call_t *call, const operation_t *op, const read_plan_t *plan,
                            bson_t *report)
{
    operation_t read = read_to_measure(&call->arena, op);
    read_cost_t cost = {0};
    if (plan->access == ACCESS_FETCH) {
        TRY(measure_id_query(call, &read, plan, &cost));
    }
    if (op->kind == OP_AGGREGATE) {
        joins_t joins = {0};
        TRY(subpipeline_rewrite(call, op, &joins, &read.body));
    }
    collection_set_t collections;
    TRY(resolve_collections(call, &read, plan, &collections));
    TRY(measure_read(call, &read, &collections, stream_periods_explained_as(call, op, plan),
                     &cost));
    doc_append_count(report, "documents_examined", cost.documents);
    doc_append_count(report, "keys_examined", cost.keys);
    BSON_APPEND_DOUBLE(report, "milliseconds", (double)cost.microseconds / 1000);
    return STATUS_OK;
}

static status_t parse_explainable(call_t *call, const bson_t *command, parsed_command_t *parsed)
{
    const bool is_well_formed = command_parse(&call->arena, command, parsed);
    if (!is_well_formed || (parsed->ops.count > 1 && parsed->ops.items[0].kind != OP_INSERT)) {
        return status_refusal(
            call, APPSHARD_ERROR_REFUSED,
            "explain takes a well-formed find, aggregate, count, distinct, findAndModify or insert "
            "command, or an update or delete of one statement");
    }
    return STATUS_OK;
}

/* Without a client there is no record to read, so the plan follows shard.ini alone. */
static status_t read_plan_input(call_t *call, plan_input_t *input)
{
    if (!call->target.client) {
        const layout_t *configured = call->target.state->configured;
        *input = (plan_input_t){.layout = configured,
                                .opened = layout_table(configured, call->target.table)};
        return STATUS_OK;
    }
    TRY(catalog_refresh(call));
    *input = catalog_plan_input(call);
    return STATUS_OK;
}

static status_t report_plan(call_t *call, const plan_input_t *input, const operation_t *op,
                            read_plan_t *plan, bson_t *report)
{
    bson_error_t error;
    if (!read_plan_make(&call->arena, input, op, plan, &error)) {
        return status_from_error(call, &error, NULL);
    }
    periods_t periods = {0};
    if (call->target.client) {
        periods = *catalog_periods(call, plan->table);
    } else if (plan->table->period != PERIOD_NONE) {
        return status_refusal(
            call, APPSHARD_ERROR_LAYOUT,
            "the plan depends on which periods exist, and only the server knows; connect to it");
    }
    explain_add(report, "warning",
                pipeline_join_warning(&call->arena, &call->target.router->config,
                                      call->target.database,
                                      op->kind == OP_AGGREGATE ? op->body : NULL));
    read_plan_report(&call->arena, call_logical(call), input, op, plan, &periods, report);
    return STATUS_OK;
}

static status_t explain_command(call_t *call, const bson_t *command, bool measures, bson_t *report)
{
    parsed_command_t parsed;
    TRY(parse_explainable(call, command, &parsed));
    if (!call->target.state) {
        return refuse_unlisted(call);
    }
    if (measures && !call->target.client) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED, "running a plan needs a client");
    }
    plan_input_t input;
    TRY(read_plan_input(call, &input));
    input.reads_freely = true;
    BSON_APPEND_UTF8(report, "namespace", call_namespace(call, call->target.name));
    const operation_t *op = &parsed.ops.items[0];
    read_plan_t plan = {0};
    if (op->kind == OP_INSERT) {
        TRY(explain_insert(call, input.layout, &parsed, report));
    } else {
        TRY(report_plan(call, &input, op, &plan, report));
    }
    /* A write plan depends on the deployment, which only a client can tell. */
    if (call->target.client) {
        planning_report(call, op, &plan, report);
    }
    if (measures && op->kind != OP_INSERT) {
        TRY(report_cost(call, op, &plan, report));
    }
    return STATUS_OK;
}

bool appshard_explain(appshard_t *shard, mongoc_client_t *client, const char *database,
                      const bson_t *command, const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const char *name = doc_string(command, doc_first_key(command));
    const target_t target = target_resolve(shard, client, database, name ? name : "");
    call_t call;
    call_start(&call, &target, CALL_READ, (concerns_t){0});
    bson_t *report = arena_doc(&call.arena);
    const status_t status = explain_command(&call, command, doc_flag(opts, "run"), report);
    const bool succeeded = call_conclude(&call, status, status ? NULL : report, reply, error);
    target_release(&target);
    return succeeded;
}
