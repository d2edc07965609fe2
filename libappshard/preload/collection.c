/* Forwards the calls on a collection. An unlisted collection has a wrapper too, because its
 * commands and pipelines may name a listed one. */
#include "preload/preload.h"

mongoc_collection_t *collection_attach_wrapper(mongoc_collection_t *handle,
                                               appshard_collection_t *wrapper)
{
    if (!wrapper_put(handle, wrapper)) {
        appshard_collection_destroy(wrapper);
    }
    return handle;
}

EXPORTED mongoc_collection_t *mongoc_collection_copy(mongoc_collection_t *collection)
{
    appshard_collection_t *wrapper = wrapper_get(collection);
    mongoc_collection_t *copy = DRIVER(mongoc_collection_copy)(collection);
    if (!wrapper) {
        return copy;
    }
    return collection_attach_wrapper(copy, appshard_collection_copy(wrapper));
}

EXPORTED void mongoc_collection_destroy(mongoc_collection_t *collection)
{
    appshard_collection_destroy(wrapper_take(collection));
    DRIVER(mongoc_collection_destroy)(collection);
}

/* This is FORWARD for a function that returns a new object, which `for_program` converts. */
#define FORWARD_MAKER(type, for_program, name, parameters, ...)                                    \
    EXPORTED type mongoc_##name parameters                                                         \
    {                                                                                              \
        void *wrapper = wrapper_get(object);                                                       \
        if (wrapper) {                                                                             \
            return for_program(appshard_##name(WITH_WRAPPER(__VA_ARGS__)));                        \
        }                                                                                          \
        return WITHIN_DRIVER(DRIVER(mongoc_##name)(__VA_ARGS__));                                  \
    }
#define FORWARD_CURSOR(...) FORWARD_MAKER(mongoc_cursor_t *, cursor_for_program, __VA_ARGS__)
#define FORWARD_BULK(...) FORWARD_MAKER(mongoc_bulk_operation_t *, proxy_new, __VA_ARGS__)

FORWARD(wrapper_get, const char *, collection_get_name, (mongoc_collection_t * object), object)
FORWARD(wrapper_get, const mongoc_read_prefs_t *, collection_get_read_prefs,
        (const mongoc_collection_t *object), object)
FORWARD_VOID(wrapper_get, collection_set_read_prefs,
             (mongoc_collection_t * object, const mongoc_read_prefs_t *read_prefs), object,
             read_prefs)
FORWARD(wrapper_get, const mongoc_read_concern_t *, collection_get_read_concern,
        (const mongoc_collection_t *object), object)
FORWARD_VOID(wrapper_get, collection_set_read_concern,
             (mongoc_collection_t * object, const mongoc_read_concern_t *read_concern), object,
             read_concern)
FORWARD(wrapper_get, const mongoc_write_concern_t *, collection_get_write_concern,
        (const mongoc_collection_t *object), object)
FORWARD_VOID(wrapper_get, collection_set_write_concern,
             (mongoc_collection_t * object, const mongoc_write_concern_t *write_concern), object,
             write_concern)
FORWARD_CURSOR(collection_find_with_opts,
               (mongoc_collection_t * object, const bson_t *filter, const bson_t *opts,
                const mongoc_read_prefs_t *read_prefs),
               object, filter, opts, read_prefs)
FORWARD_CURSOR(collection_aggregate,
               (mongoc_collection_t * object, mongoc_query_flags_t flags, const bson_t *pipeline,
                const bson_t *opts, const mongoc_read_prefs_t *read_prefs),
               object, flags, pipeline, opts, read_prefs)
FORWARD(wrapper_get, int64_t, collection_count_documents,
        (mongoc_collection_t * object, const bson_t *filter, const bson_t *opts,
         const mongoc_read_prefs_t *read_prefs, bson_t *reply, bson_error_t *error),
        object, filter, opts, read_prefs, reply, error)
FORWARD(wrapper_get, int64_t, collection_estimated_document_count,
        (mongoc_collection_t * object, const bson_t *opts, const mongoc_read_prefs_t *read_prefs,
         bson_t *reply, bson_error_t *error),
        object, opts, read_prefs, reply, error)
FORWARD(wrapper_get, mongoc_change_stream_t *, collection_watch,
        (const mongoc_collection_t *object, const bson_t *pipeline, const bson_t *opts), object,
        pipeline, opts)
FORWARD(wrapper_get, bool, collection_insert_one,
        (mongoc_collection_t * object, const bson_t *document, const bson_t *opts, bson_t *reply,
         bson_error_t *error),
        object, document, opts, reply, error)
FORWARD(wrapper_get, bool, collection_insert_many,
        (mongoc_collection_t * object, const bson_t **documents, size_t n_documents,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, documents, n_documents, opts, reply, error)
FORWARD(wrapper_get, bool, collection_update_one,
        (mongoc_collection_t * object, const bson_t *selector, const bson_t *update,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, selector, update, opts, reply, error)
FORWARD(wrapper_get, bool, collection_update_many,
        (mongoc_collection_t * object, const bson_t *selector, const bson_t *update,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, selector, update, opts, reply, error)
FORWARD(wrapper_get, bool, collection_replace_one,
        (mongoc_collection_t * object, const bson_t *selector, const bson_t *replacement,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, selector, replacement, opts, reply, error)
FORWARD(wrapper_get, bool, collection_delete_one,
        (mongoc_collection_t * object, const bson_t *selector, const bson_t *opts, bson_t *reply,
         bson_error_t *error),
        object, selector, opts, reply, error)
FORWARD(wrapper_get, bool, collection_delete_many,
        (mongoc_collection_t * object, const bson_t *selector, const bson_t *opts, bson_t *reply,
         bson_error_t *error),
        object, selector, opts, reply, error)
FORWARD(wrapper_get, bool, collection_insert,
        (mongoc_collection_t * object, mongoc_insert_flags_t flags, const bson_t *document,
         const mongoc_write_concern_t *write_concern, bson_error_t *error),
        object, flags, document, write_concern, error)
FORWARD(wrapper_get, bool, collection_update,
        (mongoc_collection_t * object, mongoc_update_flags_t flags, const bson_t *selector,
         const bson_t *update, const mongoc_write_concern_t *write_concern, bson_error_t *error),
        object, flags, selector, update, write_concern, error)
FORWARD(wrapper_get, bool, collection_remove,
        (mongoc_collection_t * object, mongoc_remove_flags_t flags, const bson_t *selector,
         const mongoc_write_concern_t *write_concern, bson_error_t *error),
        object, flags, selector, write_concern, error)
FORWARD(wrapper_get, bool, collection_find_and_modify_with_opts,
        (mongoc_collection_t * object, const bson_t *query,
         const mongoc_find_and_modify_opts_t *opts, bson_t *reply, bson_error_t *error),
        object, query, opts, reply, error)
FORWARD(wrapper_get, bool, collection_find_and_modify,
        (mongoc_collection_t * object, const bson_t *query, const bson_t *sort,
         const bson_t *update, const bson_t *fields, bool remove, bool upsert, bool return_new,
         bson_t *reply, bson_error_t *error),
        object, query, sort, update, fields, remove, upsert, return_new, reply, error)
FORWARD_BULK(collection_create_bulk_operation_with_opts,
             (mongoc_collection_t * object, const bson_t *opts), object, opts)
FORWARD(wrapper_get, bool, collection_drop, (mongoc_collection_t * object, bson_error_t *error),
        object, error)
FORWARD(wrapper_get, bool, collection_drop_with_opts,
        (mongoc_collection_t * object, const bson_t *opts, bson_error_t *error), object, opts,
        error)
FORWARD(wrapper_get, bool, collection_rename,
        (mongoc_collection_t * object, const char *new_db, const char *new_name,
         bool drop_target_before_rename, bson_error_t *error),
        object, new_db, new_name, drop_target_before_rename, error)
FORWARD(wrapper_get, bool, collection_rename_with_opts,
        (mongoc_collection_t * object, const char *new_db, const char *new_name,
         bool drop_target_before_rename, const bson_t *opts, bson_error_t *error),
        object, new_db, new_name, drop_target_before_rename, opts, error)
FORWARD(wrapper_get, bool, collection_drop_index,
        (mongoc_collection_t * object, const char *index_name, bson_error_t *error), object,
        index_name, error)
FORWARD(wrapper_get, bool, collection_drop_index_with_opts,
        (mongoc_collection_t * object, const char *index_name, const bson_t *opts,
         bson_error_t *error),
        object, index_name, opts, error)
FORWARD_CURSOR(collection_find_indexes_with_opts,
               (mongoc_collection_t * object, const bson_t *opts), object, opts)
FORWARD(wrapper_get, bool, collection_command_simple,
        (mongoc_collection_t * object, const bson_t *command, const mongoc_read_prefs_t *read_prefs,
         bson_t *reply, bson_error_t *error),
        object, command, read_prefs, reply, error)
FORWARD(wrapper_get, bool, collection_command_with_opts,
        (mongoc_collection_t * object, const bson_t *command, const mongoc_read_prefs_t *read_prefs,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, command, read_prefs, opts, reply, error)
FORWARD(wrapper_get, bool, collection_read_command_with_opts,
        (mongoc_collection_t * object, const bson_t *command, const mongoc_read_prefs_t *read_prefs,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, command, read_prefs, opts, reply, error)
FORWARD(wrapper_get, bool, collection_write_command_with_opts,
        (mongoc_collection_t * object, const bson_t *command, const bson_t *opts, bson_t *reply,
         bson_error_t *error),
        object, command, opts, reply, error)
FORWARD(wrapper_get, bool, collection_read_write_command_with_opts,
        (mongoc_collection_t * object, const bson_t *command, const mongoc_read_prefs_t *read_prefs,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, command, read_prefs, opts, reply, error)

#if MONGOC_CHECK_VERSION(1, 24, 0)
FORWARD(wrapper_get, bool, collection_create_indexes_with_opts,
        (mongoc_collection_t * object, mongoc_index_model_t *const *models, size_t n_models,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, models, n_models, opts, reply, error)
#endif

#if MONGOC_MAJOR_VERSION < 2
FORWARD_CURSOR(collection_find,
               (mongoc_collection_t * object, mongoc_query_flags_t flags, uint32_t skip,
                uint32_t limit, uint32_t batch_size, const bson_t *query, const bson_t *fields,
                const mongoc_read_prefs_t *read_prefs),
               object, flags, skip, limit, batch_size, query, fields, read_prefs)
FORWARD_CURSOR(collection_command,
               (mongoc_collection_t * object, mongoc_query_flags_t flags, uint32_t skip,
                uint32_t limit, uint32_t batch_size, const bson_t *command, const bson_t *fields,
                const mongoc_read_prefs_t *read_prefs),
               object, flags, skip, limit, batch_size, command, fields, read_prefs)
FORWARD(wrapper_get, int64_t, collection_count,
        (mongoc_collection_t * object, mongoc_query_flags_t flags, const bson_t *query,
         int64_t skip, int64_t limit, const mongoc_read_prefs_t *read_prefs, bson_error_t *error),
        object, flags, query, skip, limit, read_prefs, error)
FORWARD(wrapper_get, int64_t, collection_count_with_opts,
        (mongoc_collection_t * object, mongoc_query_flags_t flags, const bson_t *query,
         int64_t skip, int64_t limit, const bson_t *opts, const mongoc_read_prefs_t *read_prefs,
         bson_error_t *error),
        object, flags, query, skip, limit, opts, read_prefs, error)
FORWARD(wrapper_get, bool, collection_insert_bulk,
        (mongoc_collection_t * object, mongoc_insert_flags_t flags, const bson_t **documents,
         uint32_t n_documents, const mongoc_write_concern_t *write_concern, bson_error_t *error),
        object, flags, documents, n_documents, write_concern, error)
FORWARD(wrapper_get, bool, collection_save,
        (mongoc_collection_t * object, const bson_t *document,
         const mongoc_write_concern_t *write_concern, bson_error_t *error),
        object, document, write_concern, error)
FORWARD(wrapper_get, bool, collection_delete,
        (mongoc_collection_t * object, mongoc_delete_flags_t flags, const bson_t *selector,
         const mongoc_write_concern_t *write_concern, bson_error_t *error),
        object, flags, selector, write_concern, error)
FORWARD(wrapper_get, const bson_t *, collection_get_last_error, (const mongoc_collection_t *object),
        object)
FORWARD_BULK(collection_create_bulk_operation,
             (mongoc_collection_t * object, bool ordered,
              const mongoc_write_concern_t *write_concern),
             object, ordered, write_concern)
FORWARD(wrapper_get, bool, collection_create_index,
        (mongoc_collection_t * object, const bson_t *keys, const mongoc_index_opt_t *opt,
         bson_error_t *error),
        object, keys, opt, error)
FORWARD(wrapper_get, bool, collection_create_index_with_opts,
        (mongoc_collection_t * object, const bson_t *keys, const mongoc_index_opt_t *opt,
         const bson_t *opts, bson_t *reply, bson_error_t *error),
        object, keys, opt, opts, reply, error)
FORWARD(wrapper_get, bool, collection_ensure_index,
        (mongoc_collection_t * object, const bson_t *keys, const mongoc_index_opt_t *opt,
         bson_error_t *error),
        object, keys, opt, error)
FORWARD_CURSOR(collection_find_indexes, (mongoc_collection_t * object, bson_error_t *error), object,
               error)
FORWARD(wrapper_get, bool, collection_stats,
        (mongoc_collection_t * object, const bson_t *options, bson_t *reply, bson_error_t *error),
        object, options, reply, error)
FORWARD(wrapper_get, bool, collection_validate,
        (mongoc_collection_t * object, const bson_t *options, bson_t *reply, bson_error_t *error),
        object, options, reply, error)
#endif
