/* Reads what a write does from its options. */
#include "plan/operation.h"

#include "base/doc.h"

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
