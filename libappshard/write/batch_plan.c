#include "write/batch_plan.h"

#include "catalog/catalog.h"
#include "plan/cover.h"
#include "plan/filter.h"
#include "write/setting.h"

enum {
    /* One pipeline finds the documents of all guarded statements, with a branch for each. */
    MAX_GUARDED_STATEMENTS = 100,
    MAX_BATCH_BYTES = 4 << 20
};

/* These options mean the same in a batch, and on an absent collection. */
static bool has_ordinary_options(const operation_t *op)
{
    DOC_EACH (option, op->opts) {
        const bool is_filters = iter_is(&option, "arrayFilters") && BSON_ITER_HOLDS_ARRAY(&option);
        if (!is_filters && !name_in(bson_iter_key(&option), NAMES("upsert", "multi", "limit"))) {
            return false;
        }
    }
    return op->kind != OP_UPDATE || !doc_has(op->opts, "limit");
}

/* Returns whether the statement can join a batch. Only then is all of `statement` filled. */
static bool plan_statement(call_t *call, planned_statement_t *statement)
{
    arena_t *arena = &call->arena;
    const plan_input_t input = catalog_plan_input(call);
    bson_error_t error;
    if (!read_plan_make(arena, &input, statement->op, &statement->search, &error)) {
        return false;
    }
    if (!has_ordinary_options(statement->op)) {
        return false;
    }
    /* Only these filters mean the same in a batch, and on an absent collection. */
    const bson_t *filter = statement->op->filter;
    const bool has_only_field_conditions =
        filter_add_fields(arena, filter, &statement->filter_fields);
    if (!has_only_field_conditions || filter_is_near(filter)) {
        return false;
    }
    const write_setting_t setting = write_setting_of(call);
    statement->plan = write_plan_for_modification(arena, catalog_layout(call), &setting,
                                                  statement->op, &statement->search);
    return statement->plan.joins_batches;
}

batch_plan_t batch_plan(call_t *call, const write_request_t *request, size_t first,
                        size_t max_statements)
{
    batch_plan_t batch = {.request = request, .first = first};
    const operation_kind_t kind = request->ops[first].kind;
    if (first + 1 == request->count || request->ops[first + 1].kind != kind) {
        return batch;
    }
    size_t bytes = 0;
    for (size_t i = first; i < request->count && batch.statements.count < max_statements; i++) {
        planned_statement_t statement = {.op = &request->ops[i]};
        if (statement.op->kind != kind || !plan_statement(call, &statement)) {
            break;
        }
        bytes += statement.op->filter->len + (statement.op->body ? statement.op->body->len : 0);
        const write_strategy_t strategy = statement.plan.strategy;
        if (bytes > MAX_BATCH_BYTES ||
            (i > first && strategy != batch.statements.items[0].plan.strategy)) {
            break;
        }
        VEC_PUSH(&call->arena, batch.statements, statement);
        if (strategy == WRITE_GUARDED) {
            max_statements = BSON_MIN(max_statements, (size_t)MAX_GUARDED_STATEMENTS);
        }
    }
    return batch;
}

void batch_add_counts(const send_t *send, write_result_t *result)
{
    if (send->kind == SEND_DELETES) {
        result->removed += send->affected;
        return;
    }
    result->matched += send->affected - send->upserted;
    result->modified += send->modified;
}
