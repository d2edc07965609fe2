/* Checks the arguments of a typed write as the driver would, and turns them into a request. */
#include "api/typed_write.h"

#include "api/call_end.h"
#include "api/collection.h"
#include "api/write_execute.h"
#include "server/call_options.h"
#include "write/insert.h"

#define DRIVER_GIVES_INSERTED_ID MONGOC_CHECK_VERSION(1, 28, 0)

static bool has_wrong_type(const bson_iter_t *option)
{
    if (name_in(bson_iter_key(option), NAMES("ordered", "bypassDocumentValidation"))) {
        return !BSON_ITER_HOLDS_BOOL(option);
    }
    return iter_is(option, "let") && !BSON_ITER_HOLDS_DOCUMENT(option);
}

static status_t check_option_types(call_t *call, const bson_t *opts)
{
    DOC_EACH (option, opts) {
        if (has_wrong_type(&option)) {
            const char *message =
                arena_printf(&call->arena, "Invalid field \"%s\" in opts", bson_iter_key(&option));
            return status_as_driver(call, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                                    message);
        }
    }
    return STATUS_OK;
}

/* Divides the options between each statement and the command. The driver puts an option that it
 * does not know in the statement of an update, but in the command of an insert or a delete. */
static void divide_options(arena_t *arena, const typed_write_t *write, write_model_t *model,
                           write_request_t *request)
{
    const bson_t *opts = options_for_server(arena, write->opts);
    switch (write->kind) {
    case MODEL_INSERT:
        model->opts = doc_only(arena, opts, NAMES("validate"));
        request->opts = doc_except(arena, opts, NAMES("validate", "ordered"));
        request->ordered = doc_is_ordered(opts);
        break;
    case MODEL_UPDATE_ONE:
    case MODEL_UPDATE_MANY:
    case MODEL_REPLACE: {
        const char *const *of_command = NAMES("let", "comment", "bypassDocumentValidation");
        model->opts = doc_except(arena, opts, of_command);
        request->opts = doc_only(arena, opts, of_command);
        break;
    }
    case MODEL_DELETE_ONE:
    case MODEL_DELETE_MANY:
        model->opts = doc_only(arena, opts, NAMES("collation", "hint"));
        request->opts = doc_except(arena, opts, NAMES("collation", "hint", "validate"));
        break;
    }
}

static status_t make_request(call_t *call, const typed_write_t *write, write_request_t *request)
{
    operation_t *ops = arena_alloc(&call->arena, write->count * sizeof *ops);
    *request = (write_request_t){
        .ops = ops, .count = write->count, .ordered = true, .ids_are_ours = write->ids_are_ours};
    write_model_t model = {.kind = write->kind, .selector = write->selector};
    divide_options(&call->arena, write, &model, request);
    for (size_t i = 0; i < write->count; i++) {
        model.document = write->documents ? write->documents[i] : NULL;
        bson_error_t error;
        if (!write_model_check(&model, &error)) {
            return status_from_error(call, &error, NULL);
        }
        ops[i] = write_model_operation(&call->arena, &model);
    }
    return STATUS_OK;
}

/* Sets `reply` to NULL if the arguments are wrong. */
static status_t check_and_execute(call_t *call, const typed_write_t *write, const bson_t **reply)
{
    *reply = NULL;
    TRY(call_take_options(call, write->opts));
    TRY(check_option_types(call, write->opts));
    write_request_t request;
    TRY(make_request(call, write, &request));
    return write_execute(call, &request, write->form, reply);
}

/* The reply can name the id only if it is generated here, and not deeper in the write. */
static status_t execute_and_name_id(call_t *call, const typed_write_t *write, const bson_t **answer)
{
    if (!DRIVER_GIVES_INSERTED_ID || !write->is_insert_one) {
        return check_and_execute(call, write, answer);
    }
    typed_write_t with_id = *write;
    const bson_t *document =
        insert_with_id(&call->call_arena, write->documents[0], &with_id.ids_are_ours);
    with_id.documents = &document;
    const status_t status = check_and_execute(call, &with_id, answer);
    bson_iter_t id;
    if (doc_int(*answer, "insertedCount") > 0 && doc_find(document, "_id", &id)) {
        bson_t *named = arena_adopt(&call->arena, bson_copy(*answer));
        bson_append_iter(named, "insertedId", -1, &id);
        *answer = named;
    }
    return status;
}

bool typed_write_run(appshard_collection_t *collection, const typed_write_t *write, bson_t *reply,
                     bson_error_t *error)
{
    call_t call;
    call_start(&call, &collection->target, CALL_WRITE, collection_concerns(collection, NULL));
    const bson_t *answer;
    const status_t status = execute_and_name_id(&call, write, &answer);
    return call_conclude(&call, status, answer, reply, error);
}

bool typed_write_run_legacy(appshard_collection_t *collection, const typed_write_t *write,
                            const mongoc_write_concern_t *write_concern, bson_error_t *error)
{
    concerns_t concerns = collection_concerns(collection, NULL);
    if (write_concern) {
        concerns.write_concern = write_concern;
    }
    call_t call;
    call_start(&call, &collection->target, CALL_WRITE, concerns);
    const bson_t *answer;
    const status_t status = execute_and_name_id(&call, write, &answer);
    collection_forget_last_error(collection);
    if (answer) {
        collection->last_error = bson_copy(answer);
    } else if (write->form == REPLY_INSERT) {
        /* The driver's insert keeps a reply even where it has rejected the arguments. */
        collection->last_error = bson_new();
    }
    return call_conclude(&call, status, NULL, NULL, error);
}
