#include "write/planning.h"

#include "catalog/catalog.h"
#include "catalog/encryption.h"
#include "read/route.h"
#include "write/guard.h"

write_setting_t write_setting_of(const call_t *call)
{
    /* The program's statements suit whatever shard key its own plain collection has. */
    const bool on_cluster =
        catalog_deployment(call) == DEPLOYMENT_CLUSTER && !catalog_is_plain(call);
    return (write_setting_t){.on_cluster = on_cluster,
                             .has_transactions = call->catalog->server.has_transactions,
                             .in_callers_transaction = call->in_callers_transaction,
                             .is_resharding = catalog_is_resharding(call),
                             .is_collated = catalog_plan_input(call).default_collation,
                             .has_row_constraints = call->catalog->unique.has_row_constraints,
                             .has_log_constraints = call->catalog->unique.has_log_constraints,
                             .client_decrypts = encryption_is_on(call)};
}

static status_t refuse_without_transactions(call_t *call)
{
    if (encryption_is_on(call)) {
        return encryption_refuse_copy(call);
    }
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "a query table enforces a unique index of %s, which needs transactions; "
                          "use a replica set, or drop the index",
                          call_logical_namespace(call));
}

status_t planning_insert(call_t *call, insert_mode_t mode, insert_plan_t *plan)
{
    const write_setting_t setting = write_setting_of(call);
    *plan = plan_insert(&call->arena, catalog_layout(call), &setting, mode);
    return plan->is_refused ? refuse_without_transactions(call) : STATUS_OK;
}

static const bson_t *read_options_of(arena_t *arena, const modification_t *modification)
{
    bson_t *opts =
        doc_only(arena, modification->op->opts, NAMES("collation", "let", "comment", "maxTimeMS"));
    doc_append_only(opts, modification->command_opts, NAMES("let", "comment", "maxTimeMS"));
    /* A find rejects a malformed limit with another code than the statement itself does. */
    bson_iter_t limit;
    if (doc_find(opts, "maxTimeMS", &limit) && !BSON_ITER_HOLDS_NUMBER(&limit)) {
        return doc_except(arena, opts, NAMES("maxTimeMS"));
    }
    return opts;
}

static status_t make_plans(call_t *call, modification_t *modification)
{
    arena_t *arena = &call->arena;
    TRY(route_name_hint(call, &modification->op));
    const operation_t *op = modification->op;
    const plan_input_t input = catalog_plan_input(call);
    bson_error_t error;
    if (!read_plan_make(arena, &input, op, &modification->search, &error)) {
        return status_from_error(call, &error, NULL);
    }
    const write_setting_t setting = write_setting_of(call);
    modification->plan =
        plan_modification(arena, catalog_layout(call), &setting, op, &modification->search);
    if (modification->plan.strategy == WRITE_REFUSED) {
        return refuse_without_transactions(call);
    }
    modification->read_opts = read_options_of(arena, modification);
    /* Only a write that can take a row out of its partition must know where the row was. */
    modification->guard = guard_expression(
        call, op, modification->plan.effects.changes_partition_key || operation_removes(op));
    return STATUS_OK;
}

modification_t planning_modification(call_t *call, const operation_t *op,
                                     const bson_t *command_opts)
{
    modification_t modification = {.op = op, .command_opts = command_opts};
    modification.refusal = make_plans(call, &modification);
    return modification;
}

void planning_report(call_t *call, const operation_t *op, const read_plan_t *search, bson_t *report)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = catalog_layout(call);
    const write_setting_t setting = write_setting_of(call);
    if (op->kind == OP_INSERT) {
        const insert_plan_t plan = plan_insert(arena, layout, &setting, INSERTS_AS_CONFIGURED);
        insert_plan_report(arena, &plan, report);
    } else if (!operation_is_read(op)) {
        const modification_plan_t plan = plan_modification(arena, layout, &setting, op, search);
        modification_plan_report(arena, &plan, report);
    }
}
