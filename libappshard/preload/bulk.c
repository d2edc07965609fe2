/* Forwards the calls on a bulk operation. A bulk operation may be given its collection after it is
 * made, so each of the program's is a proxy. */
#include "preload/preload.h"

#include "base/path.h"

EXPORTED mongoc_bulk_operation_t *mongoc_bulk_operation_new(bool ordered)
{
    if (driver_depth > 0 || appshard_preload_wants_driver_handle() || !preload_router()) {
        return DRIVER(mongoc_bulk_operation_new)(ordered);
    }
    appshard_bulk_operation_t *wrapper = appshard_bulk_operation_new(ordered);
    appshard_bulk_operation_set_shard(wrapper, preload_router());
    return proxy_new(wrapper);
}

EXPORTED void mongoc_bulk_operation_destroy(mongoc_bulk_operation_t *bulk)
{
    appshard_bulk_operation_t *wrapper = proxy_wrapper(bulk);
    if (wrapper) {
        appshard_bulk_operation_destroy(wrapper);
        bson_free(bulk);
    } else {
        DRIVER(mongoc_bulk_operation_destroy)(bulk);
    }
}

FORWARD(proxy_wrapper, uint32_t, bulk_operation_execute,
        (mongoc_bulk_operation_t * object, bson_t *reply, bson_error_t *error), object, reply,
        error)
FORWARD_VOID(proxy_wrapper, bulk_operation_insert,
             (mongoc_bulk_operation_t * object, const bson_t *document), object, document)
FORWARD(proxy_wrapper, bool, bulk_operation_insert_with_opts,
        (mongoc_bulk_operation_t * object, const bson_t *document, const bson_t *opts,
         bson_error_t *error),
        object, document, opts, error)
FORWARD_VOID(proxy_wrapper, bulk_operation_remove,
             (mongoc_bulk_operation_t * object, const bson_t *selector), object, selector)
FORWARD(proxy_wrapper, bool, bulk_operation_remove_many_with_opts,
        (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *opts,
         bson_error_t *error),
        object, selector, opts, error)
FORWARD_VOID(proxy_wrapper, bulk_operation_remove_one,
             (mongoc_bulk_operation_t * object, const bson_t *selector), object, selector)
FORWARD(proxy_wrapper, bool, bulk_operation_remove_one_with_opts,
        (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *opts,
         bson_error_t *error),
        object, selector, opts, error)
FORWARD_VOID(proxy_wrapper, bulk_operation_replace_one,
             (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *document,
              bool upsert),
             object, selector, document, upsert)
FORWARD(proxy_wrapper, bool, bulk_operation_replace_one_with_opts,
        (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *document,
         const bson_t *opts, bson_error_t *error),
        object, selector, document, opts, error)
FORWARD_VOID(proxy_wrapper, bulk_operation_update,
             (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *document,
              bool upsert),
             object, selector, document, upsert)
FORWARD(proxy_wrapper, bool, bulk_operation_update_many_with_opts,
        (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *document,
         const bson_t *opts, bson_error_t *error),
        object, selector, document, opts, error)
FORWARD_VOID(proxy_wrapper, bulk_operation_update_one,
             (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *document,
              bool upsert),
             object, selector, document, upsert)
FORWARD(proxy_wrapper, bool, bulk_operation_update_one_with_opts,
        (mongoc_bulk_operation_t * object, const bson_t *selector, const bson_t *document,
         const bson_t *opts, bson_error_t *error),
        object, selector, document, opts, error)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_bypass_document_validation,
             (mongoc_bulk_operation_t * object, bool bypass), object, bypass)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_comment,
             (mongoc_bulk_operation_t * object, const bson_value_t *comment), object, comment)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_let,
             (mongoc_bulk_operation_t * object, const bson_t *let), object, let)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_write_concern,
             (mongoc_bulk_operation_t * object, const mongoc_write_concern_t *write_concern),
             object, write_concern)
FORWARD(proxy_wrapper, const mongoc_write_concern_t *, bulk_operation_get_write_concern,
        (const mongoc_bulk_operation_t *object), object)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_database,
             (mongoc_bulk_operation_t * object, const char *database), object, database)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_collection,
             (mongoc_bulk_operation_t * object, const char *collection), object, collection)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_client,
             (mongoc_bulk_operation_t * object, void *client), object, client)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_client_session,
             (mongoc_bulk_operation_t * object, mongoc_client_session_t *client_session), object,
             client_session)

#if MONGOC_MAJOR_VERSION < 2
FORWARD_VOID(proxy_wrapper, bulk_operation_delete,
             (mongoc_bulk_operation_t * object, const bson_t *selector), object, selector)
FORWARD_VOID(proxy_wrapper, bulk_operation_delete_one,
             (mongoc_bulk_operation_t * object, const bson_t *selector), object, selector)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_hint,
             (mongoc_bulk_operation_t * object, uint32_t server_id), object, server_id)
FORWARD(proxy_wrapper, uint32_t, bulk_operation_get_hint, (const mongoc_bulk_operation_t *object),
        object)
#endif

#if MONGOC_CHECK_VERSION(1, 28, 0)
FORWARD_VOID(proxy_wrapper, bulk_operation_set_server_id,
             (mongoc_bulk_operation_t * object, uint32_t server_id), object, server_id)
FORWARD(proxy_wrapper, uint32_t, bulk_operation_get_server_id,
        (const mongoc_bulk_operation_t *object), object)

/* The client-level bulk write is not routed, so it is refused for a logical collection. */
static bool check_unlisted(const char *namespace, bson_error_t *error)
{
    const appshard_t *router = preload_router();
    const char *dot = strchr(namespace, '.');
    arena_t arena = {0};
    const bool listed =
        router && dot && appshard_is_listed(router, path_root(&arena, namespace), dot + 1);
    arena_free(&arena);
    if (listed) {
        return preload_refuse(error, "mongoc_bulkwrite_t", namespace,
                              "use the collection's own bulk operation");
    }
    return true;
}

#define FORWARD_UNLISTED_WITH_ONE_DOCUMENT(verb)                                                   \
    EXPORTED bool mongoc_bulkwrite_append_##verb(                                                  \
        mongoc_bulkwrite_t *self, const char *ns, const bson_t *document,                          \
        const mongoc_bulkwrite_##verb##opts_t *opts, bson_error_t *error)                          \
    {                                                                                              \
        if (!check_unlisted(ns, error)) {                                                          \
            return false;                                                                          \
        }                                                                                          \
        return DRIVER(mongoc_bulkwrite_append_##verb)(self, ns, document, opts, error);            \
    }

#define FORWARD_UNLISTED_WITH_TWO_DOCUMENTS(verb)                                                  \
    EXPORTED bool mongoc_bulkwrite_append_##verb(                                                  \
        mongoc_bulkwrite_t *self, const char *ns, const bson_t *filter, const bson_t *document,    \
        const mongoc_bulkwrite_##verb##opts_t *opts, bson_error_t *error)                          \
    {                                                                                              \
        if (!check_unlisted(ns, error)) {                                                          \
            return false;                                                                          \
        }                                                                                          \
        return DRIVER(mongoc_bulkwrite_append_##verb)(self, ns, filter, document, opts, error);    \
    }

FORWARD_UNLISTED_WITH_ONE_DOCUMENT(insertone)
FORWARD_UNLISTED_WITH_ONE_DOCUMENT(deleteone)
FORWARD_UNLISTED_WITH_ONE_DOCUMENT(deletemany)
FORWARD_UNLISTED_WITH_TWO_DOCUMENTS(updateone)
FORWARD_UNLISTED_WITH_TWO_DOCUMENTS(updatemany)
FORWARD_UNLISTED_WITH_TWO_DOCUMENTS(replaceone)
#endif

#if MONGOC_CHECK_VERSION(2, 5, 0)
#define FORWARD_GETTER(name)                                                                       \
    EXPORTED __typeof__(name(NULL)) name(const mongoc_bulk_operation_t *bulk)                      \
    {                                                                                              \
        const appshard_bulk_operation_t *wrapper = proxy_wrapper(bulk);                            \
        return DRIVER(name)(wrapper ? appshard_preload_driver_bulk(wrapper) : bulk);               \
    }

FORWARD_GETTER(mongoc_bulk_operation_get_bypass_document_validation)
FORWARD_GETTER(mongoc_bulk_operation_get_collection)
FORWARD_GETTER(mongoc_bulk_operation_get_database)
FORWARD_GETTER(mongoc_bulk_operation_get_comment)
FORWARD_GETTER(mongoc_bulk_operation_get_let)
#endif
