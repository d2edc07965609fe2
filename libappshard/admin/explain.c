#include "admin/job.h"
#include "api/collection.h"
#include "exec/catalog.h"
#include "layout/names.h"
#include "plan/parse.h"
#include "plan/report.h"

static bool explain_insert(call_t *call, const layout_t *layout, const parsed_command_t *parsed,
                           bson_t *report)
{
    scratch_t *scratch = &call->scratch;
    strings_t names = {0};
    VEC_EACH (t, layout->tables) {
        VEC_EACH (i, parsed->ops) {
            cell_t cell;
            if (!place_new(&layout->tables.items[t], parsed->ops.items[i].body, NULL, &cell,
                           &call->failure.error)) {
                return false;
            }
            strings_add_once(
                scratch, &names,
                cell_name(scratch, call_logical(call), &layout->tables.items[t], cell));
        }
    }
    BCON_APPEND(report, "operation", "insert", "table", BCON_UTF8(call_logical(call)), "access",
                "whole", "covered", BCON_BOOL(false), "routing", "targeted", "collections",
                BCON_ARRAY(list_of_strings(scratch, &names)), "reason",
                "a document goes to one collection of each table");
    return true;
}

static bool explain(call_t *call, const bson_t *command, bson_t *report)
{
    scratch_t *scratch = &call->scratch;
    const bool online = call->target.client != NULL;
    parsed_command_t parsed;
    if (!command_parse(scratch, command, &parsed) ||
        (parsed.ops.count > 1 && parsed.ops.items[0].kind != OP_INSERT)) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_REFUSED,
            "explain takes a well-formed find, aggregate, count, distinct, findAndModify or insert "
            "command, or an update or delete of one statement");
    }
    if (!call->target.binding) {
        return fail_unlisted(call);
    }
    if (online && !catalog_refresh(call)) {
        return false;
    }
    const layout_t *configured = call->target.binding->configured;
    const subject_t subject =
        online ? catalog_subject(call)
               : (subject_t){configured, layout_table(configured, call->target.table), false};
    const operation_t *op = &parsed.ops.items[0];
    plan_t plan;
    BSON_APPEND_UTF8(report, "namespace", call_namespace(call, call->target.name));
    if (op->kind == OP_INSERT) {
        return explain_insert(call, subject.layout, &parsed, report);
    }
    if (!plan_make(scratch, &subject, op, &plan, &call->failure.error)) {
        return false;
    }
    if (!online && plan.table->period != PERIOD_NONE) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_LAYOUT,
            "the plan depends on which periods exist, and only the server knows; connect to it");
    }
    const periods_t none = {0};
    plan_report(scratch, call_logical(call), &subject, op, &plan,
                online ? catalog_periods(call, plan.table) : &none, report);
    return true;
}

bool appshard_explain(appshard_t *shard, mongoc_client_t *client, const char *database,
                      const bson_t *command, bson_t *reply, bson_error_t *error)
{
    const char *name = doc_string(command, doc_first_key(command));
    const target_t target = target_resolve(shard, client, database, name ? name : "");
    call_t call;
    call_start(&call, &target, (concerns_t){0});
    bson_t *report = scratch_doc(&call.scratch);
    return call_conclude(&call, explain(&call, command, report) ? report : NULL, reply, error);
}
