#include "api/write.h"

#include "api/collection.h"
#include "plan/update_effect.h"
#include "write/insert.h"

#define REPLIES_WITH_INSERTED_ID MONGOC_CHECK_VERSION(1, 28, 0)

static bool check_option_types(call_t *call, const bson_t *opts)
{
    DOC_EACH (option, opts) {
        const char *name = bson_iter_key(&option);
        if ((name_in(name, NAMES("ordered", "bypassDocumentValidation")) &&
             !BSON_ITER_HOLDS_BOOL(&option)) ||
            (iter_is(&option, "let") && !BSON_ITER_HOLDS_DOCUMENT(&option))) {
            return call_fail_as_driver(
                call, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                arena_printf(&call->arena, "Invalid field \"%s\" in opts", name));
        }
    }
    return true;
}

/* The driver sends an option that it does not know with an update's statement, but with an
 * insert's or a delete's command. */
static void divide_options(arena_t *arena, const typed_write_t *typed, write_model_t *step,
                           write_t *write)
{
    const bson_t *opts = options_for_server(arena, typed->opts);
    const char *const *of_command = NAMES("let", "comment", "bypassDocumentValidation");
    if (typed->kind == MODEL_INSERT) {
        step->opts = doc_only(arena, opts, NAMES("validate"));
        write->opts = doc_except(arena, opts, NAMES("validate", "ordered"));
        write->ordered = !doc_has(opts, "ordered") || doc_flag(opts, "ordered");
    } else if (typed->documents) {
        step->opts = doc_except(arena, opts, of_command);
        write->opts = doc_only(arena, opts, of_command);
    } else {
        step->opts = doc_only(arena, opts, NAMES("collation", "hint"));
        write->opts = doc_except(arena, opts, NAMES("collation", "hint", "validate"));
    }
}

static const bson_t *run(call_t *call, const typed_write_t *typed)
{
    if (!call_take_options(call, typed->opts) || !check_option_types(call, typed->opts)) {
        return NULL;
    }
    operation_t *ops = arena_alloc(&call->arena, typed->count * sizeof *ops);
    write_model_t step = {.kind = typed->kind, .selector = typed->selector};
    write_t write = {.ops = ops, .count = typed->count, .ordered = true};
    divide_options(&call->arena, typed, &step, &write);
    for (size_t i = 0; i < typed->count; i++) {
        step.document = typed->documents ? typed->documents[i] : NULL;
        if (!write_model_check(&step, &call->failure.error)) {
            return NULL;
        }
        ops[i] = write_model_operation(&call->arena, &step);
    }
    return write_and_reply(call, &write, typed->form);
}

static bool write_typed(appshard_collection_t *collection, const typed_write_t *typed,
                        bson_t *reply, bson_error_t *error)
{
    call_t call;
    call_start(&call, &collection->target, collection_concerns(collection, NULL));
    return call_conclude(&call, run(&call, typed), reply, error);
}

bool write_in_old_style(appshard_collection_t *collection, const typed_write_t *write,
                        const mongoc_write_concern_t *write_concern, bson_error_t *error)
{
    call_t call;
    call_start(&call, &collection->target, collection_concerns(collection, NULL));
    call.concerns.write_concern = write_concern ? write_concern : call.concerns.write_concern;
    const bson_t *reply = run(&call, write);
    collection_forget_last_error(collection);
    if (reply || write->form == REPLY_INSERT) {
        collection->last_error = reply ? bson_copy(reply) : bson_new();
    }
    return call_conclude(&call, NULL, NULL, error);
}

bool appshard_collection_insert_one(appshard_collection_t *collection, const bson_t *document,
                                    const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_insert_one(collection->plain, document, opts, reply, error);
    }
    /* Newer drivers tell the id, so it must be known here. */
    arena_t arena = {0};
    bool generated;
    document = REPLIES_WITH_INSERTED_ID ? insert_with_id(&arena, document, &generated) : document;
    const bool ok = write_typed(
        collection, &(typed_write_t){MODEL_INSERT, NULL, &document, 1, opts, REPLY_INSERT}, reply,
        error);
    bson_iter_t id;
    if (REPLIES_WITH_INSERTED_ID && doc_int(reply, "insertedCount") > 0 &&
        doc_find(document, "_id", &id)) {
        bson_append_iter(reply, "insertedId", -1, &id);
    }
    arena_free(&arena);
    return ok;
}

bool appshard_collection_insert_many(appshard_collection_t *collection, const bson_t **documents,
                                     size_t n_documents, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_insert_many(collection->plain, documents, n_documents, opts, reply,
                                             error);
    }
    return write_typed(
        collection,
        &(typed_write_t){MODEL_INSERT, NULL, documents, n_documents, opts, REPLY_INSERT}, reply,
        error);
}

bool appshard_collection_update_one(appshard_collection_t *collection, const bson_t *selector,
                                    const bson_t *update, const bson_t *opts, bson_t *reply,
                                    bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_update_one(collection->plain, selector, update, opts, reply,
                                            error);
    }
    return write_typed(collection,
                       &(typed_write_t){MODEL_UPDATE_ONE, selector, &update, 1, opts, REPLY_UPDATE},
                       reply, error);
}

bool appshard_collection_update_many(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *update, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_update_many(collection->plain, selector, update, opts, reply,
                                             error);
    }
    return write_typed(
        collection, &(typed_write_t){MODEL_UPDATE_MANY, selector, &update, 1, opts, REPLY_UPDATE},
        reply, error);
}

bool appshard_collection_replace_one(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *replacement, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_replace_one(collection->plain, selector, replacement, opts, reply,
                                             error);
    }
    return write_typed(
        collection, &(typed_write_t){MODEL_REPLACE, selector, &replacement, 1, opts, REPLY_UPDATE},
        reply, error);
}

bool appshard_collection_delete_one(appshard_collection_t *collection, const bson_t *selector,
                                    const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_delete_one(collection->plain, selector, opts, reply, error);
    }
    return write_typed(collection,
                       &(typed_write_t){MODEL_DELETE_ONE, selector, NULL, 1, opts, REPLY_DELETE},
                       reply, error);
}

bool appshard_collection_delete_many(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_delete_many(collection->plain, selector, opts, reply, error);
    }
    return write_typed(collection,
                       &(typed_write_t){MODEL_DELETE_MANY, selector, NULL, 1, opts, REPLY_DELETE},
                       reply, error);
}

bool appshard_collection_insert(appshard_collection_t *collection, mongoc_insert_flags_t flags,
                                const bson_t *document, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_insert(collection->plain, flags, document, write_concern, error);
    }
    bson_t opts = BSON_INITIALIZER;
    if (HAS_FLAG(flags, MONGOC_INSERT_NO_VALIDATE)) {
        BSON_APPEND_BOOL(&opts, "validate", false);
    }
    const bool ok = write_in_old_style(
        collection, &(typed_write_t){MODEL_INSERT, NULL, &document, 1, &opts, REPLY_INSERT},
        write_concern, error);
    bson_destroy(&opts);
    return ok;
}

bool appshard_collection_update(appshard_collection_t *collection, mongoc_update_flags_t flags,
                                const bson_t *selector, const bson_t *update,
                                const mongoc_write_concern_t *write_concern, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_update(collection->plain, flags, selector, update, write_concern,
                                        error);
    }
    /* The document's first key tells which it is. A replacement of many is the server's to reject.
     */
    const bool multi = HAS_FLAG(flags, MONGOC_UPDATE_MULTI_UPDATE);
    const bool replaces = update_form(update) == UPDATE_REPLACEMENT;
    const write_model_kind_t single = replaces ? MODEL_REPLACE : MODEL_UPDATE_ONE;
    bson_t *opts = BCON_NEW("upsert", BCON_BOOL(HAS_FLAG(flags, MONGOC_UPDATE_UPSERT)));
    if (HAS_FLAG(flags, MONGOC_UPDATE_NO_VALIDATE) || (multi && replaces)) {
        BSON_APPEND_BOOL(opts, "validate", false);
    }
    const bool ok = write_in_old_style(collection,
                                       &(typed_write_t){multi ? MODEL_UPDATE_MANY : single,
                                                        selector, &update, 1, opts, REPLY_LEGACY},
                                       write_concern, error);
    bson_destroy(opts);
    return ok;
}

bool appshard_collection_remove(appshard_collection_t *collection, mongoc_remove_flags_t flags,
                                const bson_t *selector, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_remove(collection->plain, flags, selector, write_concern, error);
    }
    const write_model_kind_t kind =
        HAS_FLAG(flags, MONGOC_REMOVE_SINGLE_REMOVE) ? MODEL_DELETE_ONE : MODEL_DELETE_MANY;
    return write_in_old_style(collection,
                              &(typed_write_t){kind, selector, NULL, 1, NULL, REPLY_LEGACY},
                              write_concern, error);
}
