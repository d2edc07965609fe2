#include "write/setting.h"

#include "catalog/catalog.h"
#include "catalog/encryption.h"

write_setting_t write_setting_of(const call_t *call)
{
    /* The program's statements suit whatever shard key its own plain collection has. */
    const bool on_cluster =
        catalog_deployment(call) == DEPLOYMENT_CLUSTER && !catalog_is_plain(call);
    return (write_setting_t){.on_cluster = on_cluster,
                             .has_transactions = call->catalog->server.has_transactions,
                             .in_callers_transaction = call->in_callers_transaction,
                             .is_resharding = catalog_is_resharding(call),
                             .has_row_constraints = call->catalog->has_row_constraints,
                             .client_decrypts = encryption_is_on(call)};
}

status_t write_setting_refusal(call_t *call)
{
    if (encryption_is_on(call)) {
        return encryption_refuse_copy(call);
    }
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "a query table enforces a unique index of %s, which needs transactions; "
                          "use a replica set, or drop the index",
                          call_logical_namespace(call));
}

void write_setting_report(call_t *call, const operation_t *op, const read_plan_t *search,
                          bson_t *report)
{
    arena_t *arena = &call->arena;
    const layout_t *layout = catalog_layout(call);
    const write_setting_t setting = write_setting_of(call);
    if (op->kind == OP_INSERT) {
        const write_plan_t plan = write_plan_for_insert(arena, layout, &setting);
        write_plan_report(arena, &plan, report);
    } else if (op->kind == OP_UPDATE || op->kind == OP_DELETE || op->kind == OP_FIND_AND_MODIFY) {
        const write_plan_t plan = write_plan_for_modification(arena, layout, &setting, op, search);
        write_plan_report(arena, &plan, report);
    }
}
