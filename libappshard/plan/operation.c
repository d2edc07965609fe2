/* Answers questions about an operation, from its kind and its options. */
#include "plan/operation.h"

#include "base/doc.h"
#include "base/error.h"
#include "plan/filter.h"

operation_t *operation_copy(arena_t *arena, const operation_t *op)
{
    operation_t *copy = arena_alloc(arena, sizeof *copy);
    *copy = *op;
    return copy;
}

bool operation_is_read(const operation_t *op)
{
    return op->kind < OP_INSERT;
}

bool operation_is_multi(const operation_t *op)
{
    if (op->kind == OP_DELETE) {
        return !doc_flag(op->opts, "limit");
    }
    return op->kind == OP_UPDATE && doc_flag(op->opts, "multi");
}

bool operation_removes(const operation_t *op)
{
    return op->kind == OP_DELETE ||
           (op->kind == OP_FIND_AND_MODIFY && doc_flag(op->opts, "remove"));
}

bool operation_check_depth(const operation_t *op, size_t depth, bson_error_t *error)
{
    if (doc_deeper_than(op->filter, depth) || doc_deeper_than(op->body, depth) ||
        doc_deeper_than(op->opts, depth)) {
        return FAIL(
            error, APPSHARD_ERROR_LIMIT,
            "the call nests deeper than %d levels, which MongoDB does not take either; flatten it",
            MAX_FILTER_DEPTH);
    }
    return true;
}
