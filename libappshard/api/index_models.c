/* The driver's index models are opaque, and have no getters. So the driver builds them on an empty
 * collection of our own, and the server tells what they were. */
#include "api/collection.h"
#include "base/doc.h"
#include "catalog/catalog.h"
#include "ddl/indexes.h"
#include "server/commands.h"

#if MONGOC_CHECK_VERSION(1, 24, 0)

static bool read_models(call_t *call, mongoc_index_model_t *const *models, size_t count,
                        const bson_t **indexes)
{
    bson_oid_t unique;
    char digits[25];
    bson_oid_init(&unique, NULL);
    bson_oid_to_string(&unique, digits);
    const char *name = arena_printf(&call->arena, LAYOUTS_COLLECTION ".models_%s", digits);
    bson_t *create = DOC(&call->arena, "create", BCON_UTF8(name));
    if (!catalog_refresh(call)) {
        return false;
    }
    doc_append_only(create, call->catalog->options, NAMES("collation"));
    bson_error_t error;
    const bool ok = run_internal_write(call, create, NULL) &&
                    (mongoc_collection_create_indexes_with_opts(
                         driver_collection(call, name), models, count, NULL, NULL, &error) ||
                     call_fail(call, &error, NULL)) &&
                    indexes_read(call, name, true, indexes);
    (void)mongoc_collection_drop(driver_collection(call, name), NULL);
    return ok;
}

/* A listed index leaves the simple collation out, and would then take the collection's own. */
static const bson_t *as_specifications(call_t *call, const bson_t *indexes)
{
    list_t specifications = list_new(&call->arena);
    DOC_EACH (element, indexes) {
        bson_t *index = doc_except(&call->arena, iter_doc(&call->arena, &element), NAMES("v"));
        if (catalog_plan_input(call).default_collation && !doc_has(index, "collation")) {
            BCON_APPEND(index, "collation", "{", "locale", "simple", "}");
        }
        list_add(&specifications, index);
    }
    return specifications.doc;
}

bool appshard_collection_create_indexes_with_opts(appshard_collection_t *collection,
                                                  mongoc_index_model_t *const *models,
                                                  size_t n_models, const bson_t *opts,
                                                  bson_t *reply, bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_create_indexes_with_opts(collection->plain, models, n_models, opts,
                                                          reply, error);
    }
    call_t call;
    call_start(&call, &collection->target, collection_concerns(collection, NULL));
    const bson_t *indexes;
    if (!read_models(&call, models, n_models, &indexes)) {
        return call_conclude(&call, NULL, reply, error);
    }
    const bool ok = appshard_collection_write_command_with_opts(
        collection,
        DOC(&call.arena, "createIndexes", BCON_UTF8(collection->target.name), "indexes",
            BCON_ARRAY(as_specifications(&call, indexes))),
        opts, reply, error);
    call_finish(&call);
    return ok;
}

#endif
