#include "api/write_model.h"

#include "base/doc.h"
#include "server/commands.h"

bool step_add(mongoc_bulk_operation_t *bulk, const step_t *step, bson_error_t *error)
{
    switch (step->kind) {
    case STEP_INSERT:
        return mongoc_bulk_operation_insert_with_opts(bulk, step->document, step->opts, error);
    case STEP_UPDATE_ONE:
        return mongoc_bulk_operation_update_one_with_opts(bulk, step->selector, step->document,
                                                          step->opts, error);
    case STEP_UPDATE_MANY:
        return mongoc_bulk_operation_update_many_with_opts(bulk, step->selector, step->document,
                                                           step->opts, error);
    case STEP_REPLACE:
        return mongoc_bulk_operation_replace_one_with_opts(bulk, step->selector, step->document,
                                                           step->opts, error);
    case STEP_DELETE_ONE:
        return mongoc_bulk_operation_remove_one_with_opts(bulk, step->selector, step->opts, error);
    default:
        return mongoc_bulk_operation_remove_many_with_opts(bulk, step->selector, step->opts, error);
    }
}

bool step_check(const step_t *step, bson_error_t *error)
{
    /* The driver would copy a document to check it, and passes all that these flags do. */
    const unsigned flags =
        (unsigned)BSON_VALIDATE_UTF8 | BSON_VALIDATE_UTF8_ALLOW_NULL | BSON_VALIDATE_EMPTY_KEYS;
    if (step->kind == STEP_INSERT && doc_is_empty(step->opts) &&
        bson_validate(step->document, (bson_validate_flags_t)flags, NULL)) {
        return true;
    }
    mongoc_bulk_operation_t *bulk = wire_new_bulk(true);
    const bool ok = step_add(bulk, step, error);
    mongoc_bulk_operation_destroy(bulk);
    return ok;
}

operation_t step_operation(scratch_t *scratch, const step_t *step)
{
    if (step->kind == STEP_INSERT) {
        return (operation_t){.kind = OP_INSERT, .body = step->document};
    }
    bson_t *opts = doc_except(scratch, step->opts, NAMES("validate", "multi", "limit"));
    if (step->kind == STEP_DELETE_ONE || step->kind == STEP_DELETE_MANY) {
        BSON_APPEND_INT32(opts, "limit", step->kind == STEP_DELETE_ONE ? 1 : 0);
        return (operation_t){OP_DELETE, step->selector, NULL, opts};
    }
    if (step->kind == STEP_UPDATE_MANY) {
        BSON_APPEND_BOOL(opts, "multi", true);
    }
    return (operation_t){OP_UPDATE, step->selector, step->document, opts};
}
