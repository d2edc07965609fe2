/* The typed write functions. Each describes its write, and typed_write.c runs it. */
#include "api/collection.h"
#include "api/typed_write.h"
#include "plan/update_effect.h"

bool appshard_collection_insert_one(appshard_collection_t *collection, const bson_t *document,
                                    const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_insert_one(collection->driver, document, opts, reply, error);
    }
    const typed_write_t write = {.kind = MODEL_INSERT,
                                 .documents = &document,
                                 .count = 1,
                                 .is_insert_one = true,
                                 .opts = opts,
                                 .form = REPLY_INSERT};
    return typed_write_run(collection, &write, reply, error);
}

bool appshard_collection_insert_many(appshard_collection_t *collection, const bson_t **documents,
                                     size_t n_documents, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_insert_many(collection->driver, documents, n_documents, opts,
                                             reply, error);
    }
    const typed_write_t write = {.kind = MODEL_INSERT,
                                 .documents = documents,
                                 .count = n_documents,
                                 .opts = opts,
                                 .form = REPLY_INSERT};
    return typed_write_run(collection, &write, reply, error);
}

bool appshard_collection_update_one(appshard_collection_t *collection, const bson_t *selector,
                                    const bson_t *update, const bson_t *opts, bson_t *reply,
                                    bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_update_one(collection->driver, selector, update, opts, reply,
                                            error);
    }
    const typed_write_t write = {.kind = MODEL_UPDATE_ONE,
                                 .selector = selector,
                                 .documents = &update,
                                 .count = 1,
                                 .opts = opts,
                                 .form = REPLY_UPDATE};
    return typed_write_run(collection, &write, reply, error);
}

bool appshard_collection_update_many(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *update, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_update_many(collection->driver, selector, update, opts, reply,
                                             error);
    }
    const typed_write_t write = {.kind = MODEL_UPDATE_MANY,
                                 .selector = selector,
                                 .documents = &update,
                                 .count = 1,
                                 .opts = opts,
                                 .form = REPLY_UPDATE};
    return typed_write_run(collection, &write, reply, error);
}

bool appshard_collection_replace_one(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *replacement, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_replace_one(collection->driver, selector, replacement, opts, reply,
                                             error);
    }
    const typed_write_t write = {.kind = MODEL_REPLACE,
                                 .selector = selector,
                                 .documents = &replacement,
                                 .count = 1,
                                 .opts = opts,
                                 .form = REPLY_UPDATE};
    return typed_write_run(collection, &write, reply, error);
}

bool appshard_collection_delete_one(appshard_collection_t *collection, const bson_t *selector,
                                    const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_delete_one(collection->driver, selector, opts, reply, error);
    }
    const typed_write_t write = {.kind = MODEL_DELETE_ONE,
                                 .selector = selector,
                                 .count = 1,
                                 .opts = opts,
                                 .form = REPLY_DELETE};
    return typed_write_run(collection, &write, reply, error);
}

bool appshard_collection_delete_many(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_delete_many(collection->driver, selector, opts, reply, error);
    }
    const typed_write_t write = {.kind = MODEL_DELETE_MANY,
                                 .selector = selector,
                                 .count = 1,
                                 .opts = opts,
                                 .form = REPLY_DELETE};
    return typed_write_run(collection, &write, reply, error);
}

bool appshard_collection_insert(appshard_collection_t *collection, mongoc_insert_flags_t flags,
                                const bson_t *document, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_insert(collection->driver, flags, document, write_concern, error);
    }
    bson_t opts = BSON_INITIALIZER;
    if (HAS_FLAG(flags, MONGOC_INSERT_NO_VALIDATE)) {
        BSON_APPEND_BOOL(&opts, "validate", false);
    }
    const typed_write_t write = {.kind = MODEL_INSERT,
                                 .documents = &document,
                                 .count = 1,
                                 .is_insert_one = true,
                                 .opts = &opts,
                                 .form = REPLY_INSERT};
    const bool succeeded = typed_write_run_legacy(collection, &write, write_concern, error);
    bson_destroy(&opts);
    return succeeded;
}

bool appshard_collection_update(appshard_collection_t *collection, mongoc_update_flags_t flags,
                                const bson_t *selector, const bson_t *update,
                                const mongoc_write_concern_t *write_concern, bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_update(collection->driver, flags, selector, update, write_concern,
                                        error);
    }
    const bool multi = HAS_FLAG(flags, MONGOC_UPDATE_MULTI_UPDATE);
    const bool replaces = update_form(update) == UPDATE_REPLACEMENT;
    write_model_kind_t kind = MODEL_UPDATE_ONE;
    if (multi) {
        kind = MODEL_UPDATE_MANY;
    } else if (replaces) {
        kind = MODEL_REPLACE;
    }
    bson_t *opts = BCON_NEW("upsert", BCON_BOOL(HAS_FLAG(flags, MONGOC_UPDATE_UPSERT)));
    /* The driver's function lets a replacement of many through, for the server to reject. */
    if (HAS_FLAG(flags, MONGOC_UPDATE_NO_VALIDATE) || (multi && replaces)) {
        BSON_APPEND_BOOL(opts, "validate", false);
    }
    const typed_write_t write = {.kind = kind,
                                 .selector = selector,
                                 .documents = &update,
                                 .count = 1,
                                 .opts = opts,
                                 .form = REPLY_LEGACY};
    const bool succeeded = typed_write_run_legacy(collection, &write, write_concern, error);
    bson_destroy(opts);
    return succeeded;
}

bool appshard_collection_remove(appshard_collection_t *collection, mongoc_remove_flags_t flags,
                                const bson_t *selector, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_remove(collection->driver, flags, selector, write_concern, error);
    }
    const write_model_kind_t kind =
        HAS_FLAG(flags, MONGOC_REMOVE_SINGLE_REMOVE) ? MODEL_DELETE_ONE : MODEL_DELETE_MANY;
    const typed_write_t write = {
        .kind = kind, .selector = selector, .count = 1, .form = REPLY_LEGACY};
    return typed_write_run_legacy(collection, &write, write_concern, error);
}
