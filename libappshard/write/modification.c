#include "write/modification.h"

#include "catalog/catalog.h"
#include "write/precondition.h"
#include "write/setting.h"

static void make_plan(call_t *call, modification_t *modification)
{
    modification->setting = write_setting_of(call);
    modification->plan =
        write_plan_for_modification(&call->arena, catalog_layout(call), &modification->setting,
                                    modification->op, &modification->search);
}

modification_t modification_describe(call_t *call, const operation_t *op,
                                     const bson_t *command_opts, const read_plan_t *search)
{
    bson_t *read_opts =
        doc_only(&call->arena, op->opts, NAMES("collation", "let", "comment", "maxTimeMS"));
    doc_append_only(read_opts, command_opts, NAMES("let", "comment", "maxTimeMS"));
    /* A find rejects a malformed limit with another code than the statement itself does. */
    bson_iter_t limit;
    if (doc_find(read_opts, "maxTimeMS", &limit) && !BSON_ITER_HOLDS_NUMBER(&limit)) {
        read_opts = doc_except(&call->arena, read_opts, NAMES("maxTimeMS"));
    }
    modification_t modification = {
        .op = op, .command_opts = command_opts, .read_opts = read_opts, .search = *search};
    make_plan(call, &modification);
    /* Only a write that can take a row out of its partition must know where the row was. */
    const bool may_remove_rows = modification.plan.changes_partition_key || operation_removes(op);
    modification.guard = precondition_guard(call, op, may_remove_rows);
    return modification;
}

void modification_keep_current(call_t *call, modification_t *modification)
{
    if (modification->setting.is_resharding != catalog_is_resharding(call)) {
        make_plan(call, modification);
    }
}
