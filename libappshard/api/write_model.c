/* Has the driver check a write model, and turns it into an operation. */
#include "api/write_model.h"

#include "base/doc.h"
#include "server/handles.h"

static bool check_depth(const write_model_t *model, bson_error_t *error)
{
    const operation_t parts = {
        .filter = model->selector, .body = model->document, .opts = model->opts};
    return operation_check_depth(&parts, MAX_DEPTH_FOR_DRIVER, error);
}

bool write_model_add(mongoc_bulk_operation_t *bulk, const write_model_t *model, bson_error_t *error)
{
    if (!check_depth(model, error)) {
        return false;
    }
    switch (model->kind) {
    case MODEL_INSERT:
        return mongoc_bulk_operation_insert_with_opts(bulk, model->document, model->opts, error);
    case MODEL_UPDATE_ONE:
        return mongoc_bulk_operation_update_one_with_opts(bulk, model->selector, model->document,
                                                          model->opts, error);
    case MODEL_UPDATE_MANY:
        return mongoc_bulk_operation_update_many_with_opts(bulk, model->selector, model->document,
                                                           model->opts, error);
    case MODEL_REPLACE:
        return mongoc_bulk_operation_replace_one_with_opts(bulk, model->selector, model->document,
                                                           model->opts, error);
    case MODEL_DELETE_ONE:
        return mongoc_bulk_operation_remove_one_with_opts(bulk, model->selector, model->opts,
                                                          error);
    case MODEL_DELETE_MANY:
    default:
        return mongoc_bulk_operation_remove_many_with_opts(bulk, model->selector, model->opts,
                                                           error);
    }
}

/* Whether the model is an insert that the driver is sure to accept. */
static bool is_plainly_valid_insert(const write_model_t *model)
{
    const unsigned flags =
        (unsigned)BSON_VALIDATE_UTF8 | BSON_VALIDATE_UTF8_ALLOW_NULL | BSON_VALIDATE_EMPTY_KEYS;
    return model->kind == MODEL_INSERT && doc_is_empty(model->opts) && check_depth(model, NULL) &&
           bson_validate(model->document, (bson_validate_flags_t)flags, NULL);
}

bool write_model_check(const write_model_t *model, bson_error_t *error)
{
    /* The driver copies a document to check it, and the usual insert is spared that cost. */
    if (is_plainly_valid_insert(model)) {
        return true;
    }
    mongoc_bulk_operation_t *bulk = driver_new_bulk(true);
    const bool is_valid = write_model_add(bulk, model, error);
    mongoc_bulk_operation_destroy(bulk);
    return is_valid;
}

operation_t write_model_operation(arena_t *arena, const write_model_t *model)
{
    if (model->kind == MODEL_INSERT) {
        return (operation_t){.kind = OP_INSERT, .body = model->document};
    }
    bson_t *opts = doc_except(arena, model->opts, NAMES("validate", "multi", "limit"));
    if (model->kind == MODEL_DELETE_ONE || model->kind == MODEL_DELETE_MANY) {
        BSON_APPEND_INT32(opts, "limit", model->kind == MODEL_DELETE_ONE ? 1 : 0);
        return (operation_t){.kind = OP_DELETE, .filter = model->selector, .opts = opts};
    }
    if (model->kind == MODEL_UPDATE_MANY) {
        BSON_APPEND_BOOL(opts, "multi", true);
    }
    return (operation_t){
        .kind = OP_UPDATE, .filter = model->selector, .body = model->document, .opts = opts};
}
