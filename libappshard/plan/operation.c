#include "plan/operation.h"

#include "base/doc.h"

bool operation_is_multi(const operation_t *op)
{
    return op->kind == OP_DELETE ? !doc_flag(op->opts, "limit")
                                 : op->kind == OP_UPDATE && doc_flag(op->opts, "multi");
}

bool operation_removes(const operation_t *op)
{
    return op->kind == OP_DELETE ||
           (op->kind == OP_FIND_AND_MODIFY && doc_flag(op->opts, "remove"));
}
