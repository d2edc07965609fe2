#include "api/write_model.h"

#include "base/doc.h"
#include "server/commands.h"

bool write_model_add(mongoc_bulk_operation_t *bulk, const write_model_t *step, bson_error_t *error)
{
    switch (step->kind) {
    case MODEL_INSERT:
        return mongoc_bulk_operation_insert_with_opts(bulk, step->document, step->opts, error);
    case MODEL_UPDATE_ONE:
        return mongoc_bulk_operation_update_one_with_opts(bulk, step->selector, step->document,
                                                          step->opts, error);
    case MODEL_UPDATE_MANY:
        return mongoc_bulk_operation_update_many_with_opts(bulk, step->selector, step->document,
                                                           step->opts, error);
    case MODEL_REPLACE:
        return mongoc_bulk_operation_replace_one_with_opts(bulk, step->selector, step->document,
                                                           step->opts, error);
    case MODEL_DELETE_ONE:
        return mongoc_bulk_operation_remove_one_with_opts(bulk, step->selector, step->opts, error);
    default:
        return mongoc_bulk_operation_remove_many_with_opts(bulk, step->selector, step->opts, error);
    }
}

bool write_model_check(const write_model_t *step, bson_error_t *error)
{
    /* The driver would copy a document to check it, and passes all that these flags do. */
    const unsigned flags =
        (unsigned)BSON_VALIDATE_UTF8 | BSON_VALIDATE_UTF8_ALLOW_NULL | BSON_VALIDATE_EMPTY_KEYS;
    if (step->kind == MODEL_INSERT && doc_is_empty(step->opts) &&
        bson_validate(step->document, (bson_validate_flags_t)flags, NULL)) {
        return true;
    }
    mongoc_bulk_operation_t *bulk = driver_new_bulk(true);
    const bool ok = write_model_add(bulk, step, error);
    mongoc_bulk_operation_destroy(bulk);
    return ok;
}

operation_t write_model_operation(arena_t *arena, const write_model_t *step)
{
    if (step->kind == MODEL_INSERT) {
        return (operation_t){.kind = OP_INSERT, .body = step->document};
    }
    bson_t *opts = doc_except(arena, step->opts, NAMES("validate", "multi", "limit"));
    if (step->kind == MODEL_DELETE_ONE || step->kind == MODEL_DELETE_MANY) {
        BSON_APPEND_INT32(opts, "limit", step->kind == MODEL_DELETE_ONE ? 1 : 0);
        return (operation_t){OP_DELETE, step->selector, NULL, opts};
    }
    if (step->kind == MODEL_UPDATE_MANY) {
        BSON_APPEND_BOOL(opts, "multi", true);
    }
    return (operation_t){OP_UPDATE, step->selector, step->document, opts};
}
