/* Has the server explain the physical command that stands for a logical one. */
#include "api/command_explain.h"

#include "plan/explain.h"
#include "plan/parse.h"
#include "plan/stages.h"
#include "read/count_distinct.h"
#include "read/read.h"
#include "read/resolve.h"
#include "read/stage_reference.h"
#include "read/stream_periods.h"
#include "server/commands.h"
#include "write/planning.h"
#include "write/statement.h"

/* One try at explaining an operation. */
typedef struct {
    const bson_t *command; /* The caller's whole explain command. */
    const operation_t *op;
    const bson_t *command_opts;
    read_plan_t plan; /* It is made only on a logical collection. */
    read_t read;      /* It is made only for a find or a pipeline. */
} explanation_t;

/* Returns a count, a distinct or a write as it would be sent to the first of its collections. */
static const bson_t *command_for_first(call_t *call, const explanation_t *explanation,
                                       const collection_set_t *collections)
{
    const operation_t *op = explanation->op;
    const char *first = collections->names.items[0];
    if (op->kind == OP_COUNT || op->kind == OP_DISTINCT) {
        return count_distinct_command(call, op, first, collections->filter);
    }
    /* An upsert builds its document from the filter, so it keeps the caller's own. */
    const bool upserts = doc_flag(op->opts, "upsert");
    const statement_t statement = {.op = op,
                                   .destination.name = first,
                                   .filter = upserts ? op->filter : collections->filter,
                                   .upsert = upserts};
    return statement_command(call, &statement, explanation->command_opts);
}

static status_t make_physical_command(call_t *call, explanation_t *explanation,
                                      const bson_t **physical)
{
    const operation_t *op = explanation->op;
    if (op->kind == OP_FIND || op->kind == OP_AGGREGATE) {
        TRY(read_prepare(call, op, stream_periods_explained_as(call, op, &explanation->plan),
                         &explanation->read));
        *physical = read_request_command(&call->arena, &explanation->read.request);
        return STATUS_OK;
    }
    collection_set_t collections;
    TRY(resolve_collections(call, op, &explanation->plan, &collections));
    *physical = command_for_first(call, explanation, &collections);
    return STATUS_OK;
}

static status_t explain_on_server(call_t *call, explanation_t *explanation, const bson_t **reply)
{
    const bson_t *physical;
    TRY(make_physical_command(call, explanation, &physical));
    bson_t *explain = DOC(&call->arena, "explain", BCON_DOCUMENT(physical));
    doc_append_except(explain, explanation->command, NAMES("explain"));
    return run_command_without_concerns(call, explain, reply);
}

/* Adds up a figure over the `executionStats` of every collection that a pipeline reads. */
static int64_t total_of(bson_iter_t fields, const char *figure)
{
    int64_t total = 0;
    while (bson_iter_next(&fields)) {
        bson_iter_t children = iter_children(&fields);
        if (!iter_is(&fields, "executionStats")) {
            total += total_of(children, figure);
        } else if (bson_iter_find(&children, figure)) {
            total += bson_iter_as_int64(&children);
        }
    }
    return total;
}

/* The server explains a union as stages, and programs look for what it says of a find. They get the
 * plan of the first collection, and the figures of all. */
static void append_summary_of_union(arena_t *arena, const bson_t *server_reply, bson_t *reply)
{
    const bson_t *stages = doc_child(arena, server_reply, "stages");
    const bson_t *first = doc_child(arena, stages, "0.$cursor");
    doc_append_only(reply, first, NAMES("queryPlanner"));
    if (!doc_has(first, "executionStats")) {
        return;
    }
    const bson_t *last = pipeline_stage_at(arena, stages, bson_count_keys(stages) - 1);
    bson_t *stats = doc_except(
        arena, doc_child(arena, first, "executionStats"),
        NAMES("nReturned", "executionTimeMillis", "totalKeysExamined", "totalDocsExamined"));
    doc_append_count(stats, "nReturned", doc_int(last, "nReturned"));
    doc_append_count(stats, "executionTimeMillis", doc_int(last, "executionTimeMillisEstimate"));
    doc_append_count(stats, "totalKeysExamined", total_of(doc_iter(stages), "totalKeysExamined"));
    doc_append_count(stats, "totalDocsExamined", total_of(doc_iter(stages), "totalDocsExamined"));
    BSON_APPEND_DOCUMENT(reply, "executionStats", stats);
}

static const bson_t *with_plan_report(call_t *call, const explanation_t *explanation,
                                      const bson_t *server_reply)
{
    arena_t *arena = &call->arena;
    const read_plan_t *plan = &explanation->plan;
    const operation_t *op = explanation->op;
    bson_t *report = arena_doc(arena);
    explain_add(report, "warning",
                pipeline_join_warning(arena, &call->target.router->config, call->target.database,
                                      op->kind == OP_AGGREGATE ? op->body : NULL));
    if (call->target.state) {
        const plan_input_t input = catalog_plan_input(call);
        read_plan_report(arena, call_logical(call), &input, op, plan,
                         catalog_periods(call, plan->table), report);
        planning_report(call, op, plan, report);
    } else if (bson_empty(report)) {
        return server_reply;
    }
    bson_t *reply = doc_except(arena, server_reply, NAMES("appshard"));
    if (explanation->read.request.collections.names.count > 1) {
        append_summary_of_union(arena, server_reply, reply);
    }
    BSON_APPEND_DOCUMENT(reply, "appshard", report);
    return reply;
}

static status_t explain_once(call_t *call, explanation_t *explanation, const bson_t **reply)
{
    if (call->target.state) {
        TRY(route_name_hint(call, &explanation->op));
        TRY(route_plan(call, explanation->op, &explanation->plan));
    }
    TRY(explain_on_server(call, explanation, reply));
    *reply = with_plan_report(call, explanation, *reply);
    return STATUS_OK;
}

/* The server is asked first, so that a command which is malformed gets the server's own error. */
static status_t refuse_to_explain(call_t *call, const bson_t *command, const bson_t *explained)
{
    TRY(run_command_without_concerns(call, command, NULL));
    return status_refusal(
        call, APPSHARD_ERROR_REFUSED,
        "%s cannot be explained over many collections; explain one read or one statement",
        doc_first_key(explained));
}

status_t command_explain(call_t *call, const bson_t *command, const bson_t **reply)
{
    const bson_t *explained = doc_child(&call->arena, command, "explain");
    parsed_command_t parsed;
    const bool parses = command_parse(&call->arena, explained, &parsed);
    if (!parses || parsed.ops.count != 1 || parsed.ops.items[0].kind == OP_INSERT) {
        return refuse_to_explain(call, command, explained);
    }
    const operation_t *op = &parsed.ops.items[0];
    if (!call->target.state && op->kind != OP_AGGREGATE) {
        return run_command_without_concerns(call, command, reply);
    }
    retry_t retry = {0};
    for (;;) {
        explanation_t explanation = {.command = command, .op = op, .command_opts = parsed.opts};
        const status_t status = explain_once(call, &explanation, reply);
        if (!status) {
            return STATUS_OK;
        }
        TRY(read_restart_after(call, &retry, status, &explanation.read));
    }
}
