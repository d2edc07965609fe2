#include "plan/explain.h"
#include "admin/job.h"
#include "api/collection.h"
#include "catalog/catalog.h"
#include "layout/names.h"
#include "plan/parse.h"
#include "read/route.h"
#include "read/subpipeline.h"
#include "server/commands.h"
#include "write/statement.h"

static bool explain_insert(call_t *call, const layout_t *layout, const parsed_command_t *parsed,
                           bson_t *report)
{
    arena_t *arena = &call->arena;
    strings_t names = {0};
    VEC_EACH (t, layout->tables) {
        VEC_EACH (i, parsed->ops) {
            partition_t partition;
            if (!place_new(&layout->tables.items[t], parsed->ops.items[i].body, NULL, &partition,
                           &call->failure.error)) {
                return false;
            }
            strings_add_once(
                arena, &names,
                partition_name(arena, call_logical(call), &layout->tables.items[t], partition));
        }
    }
    BCON_APPEND(report, "operation", "insert", "table", BCON_UTF8(call_logical(call)), "access",
                "whole", "covered", BCON_BOOL(false), "routing", "targeted", "collections",
                BCON_ARRAY(list_of_strings(arena, &names)), "reason",
                "a document goes to one collection of each table");
    return true;
}

typedef struct {
    int64_t documents;
    int64_t keys;
    int64_t microseconds;
} work_t;

/* A total covers all that lies under it. */
static void add_totals(const bson_iter_t *part, work_t *work)
{
    bson_iter_t documents = iter_children(part);
    bson_iter_t keys = documents;
    if (bson_iter_find(&documents, "totalDocsExamined") &&
        bson_iter_find(&keys, "totalKeysExamined")) {
        work->documents += bson_iter_as_int64(&documents);
        work->keys += bson_iter_as_int64(&keys);
        return;
    }
    ITER_EACH (child, part) {
        add_totals(&child, work);
    }
}

static bool examine(call_t *call, const operation_t *op, const collection_set_t *collections,
                    work_t *work)
{
    read_request_t request;
    if (!route_request(call, op, collections, false, &request)) {
        return false;
    }
    for (size_t i = 0; i < (request.strategy == READ_CONCAT ? collections->names.count : 1); i++) {
        const int64_t start = bson_get_monotonic_time();
        const bson_t *reply;
        request.collections.names.items = collections->names.items + i;
        if (!run_plain_command(call,
                               DOC(&call->arena, "explain",
                                   BCON_DOCUMENT(request_command(&call->arena, &request)),
                                   "verbosity", "executionStats"),
                               &reply)) {
            return false;
        }
        work->microseconds += bson_get_monotonic_time() - start;
        DOC_EACH (part, reply) {
            if (!iter_is(&part, "command")) {
                add_totals(&part, work);
            }
        }
    }
    return true;
}

/* Of anything but a find or a pipeline, the search for its documents. */
static bool run(call_t *call, const operation_t *op, const read_plan_t *plan, bson_t *report)
{
    arena_t *arena = &call->arena;
    bson_t *search_opts = doc_only(arena, op->opts, NAMES("collation", "hint", "sort", "let"));
    if (op->kind > OP_INSERT && !operation_is_multi(op)) {
        BSON_APPEND_INT32(search_opts, "limit", 1);
    }
    operation_t search =
        op->kind <= OP_AGGREGATE ? *op : (operation_t){OP_FIND, op->filter, NULL, search_opts};
    if (op->kind == OP_AGGREGATE && !doc_has(op->opts, "cursor")) {
        bson_t *with_cursor = DOC(arena, "cursor", "{", "}");
        doc_append_all(with_cursor, op->opts);
        search.opts = with_cursor;
    }
    work_t work = {0};
    collection_set_t collections;
    if (plan->access == ACCESS_FETCH) {
        const operation_t ids = route_fetch_of(call, op, plan);
        if (!route_start(call, plan, &collections)) {
            return false;
        }
        collections.filter = ids.filter;
        if (!examine(call, &ids, &collections, &work)) {
            return false;
        }
    }
    if ((op->kind == OP_AGGREGATE && !subpipeline_rewrite(call, op, &search.body)) ||
        !route_collections(call, &search, plan, &collections) ||
        !examine(call, &search, &collections, &work)) {
        return false;
    }
    doc_append_count(report, "documents_examined", work.documents);
    doc_append_count(report, "keys_examined", work.keys);
    return BSON_APPEND_DOUBLE(report, "milliseconds", (double)work.microseconds / 1000);
}

static bool explain(call_t *call, const bson_t *command, bool runs, bson_t *report)
{
    arena_t *arena = &call->arena;
    const bool online = call->target.client != NULL;
    parsed_command_t parsed;
    if (!command_parse(arena, command, &parsed) ||
        (parsed.ops.count > 1 && parsed.ops.items[0].kind != OP_INSERT)) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_REFUSED,
            "explain takes a well-formed find, aggregate, count, distinct, findAndModify or insert "
            "command, or an update or delete of one statement");
    }
    if (!call->target.state) {
        return fail_unlisted(call);
    }
    if (runs && !online) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED, "running a plan needs a client");
    }
    if (online && !catalog_refresh(call)) {
        return false;
    }
    const layout_t *configured = call->target.state->configured;
    const plan_input_t input =
        online ? catalog_plan_input(call)
               : (plan_input_t){configured, layout_table(configured, call->target.table), false};
    const operation_t *op = &parsed.ops.items[0];
    read_plan_t plan;
    BSON_APPEND_UTF8(report, "namespace", call_namespace(call, call->target.name));
    if (op->kind == OP_INSERT) {
        return explain_insert(call, input.layout, &parsed, report);
    }
    if (!read_plan_make(arena, &input, op, &plan, &call->failure.error)) {
        return false;
    }
    if (!online && plan.table->period != PERIOD_NONE) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_LAYOUT,
            "the plan depends on which periods exist, and only the server knows; connect to it");
    }
    const periods_t none = {0};
    plan_report(arena, call_logical(call), &input, op, &plan,
                online ? catalog_periods(call, plan.table) : &none, report);
    return !runs || run(call, op, &plan, report);
}

bool appshard_explain(appshard_t *shard, mongoc_client_t *client, const char *database,
                      const bson_t *command, const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const char *name = doc_string(command, doc_first_key(command));
    const target_t target = target_resolve(shard, client, database, name ? name : "");
    call_t call;
    call_start(&call, &target, (concerns_t){0});
    bson_t *report = arena_doc(&call.arena);
    return call_conclude(&call,
                         explain(&call, command, doc_flag(opts, "run"), report) ? report : NULL,
                         reply, error);
}
