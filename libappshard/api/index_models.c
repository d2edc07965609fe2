/* Creates indexes from the driver's index models, by way of a raw createIndexes command. */
#include "api/call_end.h"
#include "api/collection.h"
#include "catalog/cache.h"
#include "server/driver_quirks.h"
#include "write/write.h"

#if MONGOC_CHECK_VERSION(1, 24, 0)

/* Turns indexes as listIndexes shows them into specifications for createIndexes. The list leaves a
 * simple collation out, and an index without a collation would take the collection's. */
static const bson_t *as_specifications(call_t *call, const bson_t *listed)
{
    arena_t *arena = &call->arena;
    const bool has_default_collation = catalog_plan_input(call).default_collation;
    list_t specifications = list_new(arena);
    DOC_EACH (element, listed) {
        bson_t *index = doc_except(arena, iter_doc(arena, &element), NAMES("v"));
        if (has_default_collation && !doc_has(index, "collation")) {
            BCON_APPEND(index, "collation", "{", "locale", "simple", "}");
        }
        list_add(&specifications, index);
    }
    return specifications.doc;
}

static status_t make_command(call_t *call, mongoc_index_model_t *const *models, size_t count,
                             const bson_t **command)
{
    TRY(write_check_target(call));
    TRY(catalog_refresh(call));
    const bson_t *listed;
    TRY(quirk_read_index_models(call, models, count, catalog_record(call)->schema.options,
                                &listed));
    *command = DOC(&call->arena, "createIndexes", BCON_UTF8(call->target.name), "indexes",
                   BCON_ARRAY(as_specifications(call, listed)));
    return STATUS_OK;
}

bool appshard_collection_create_indexes_with_opts(appshard_collection_t *collection,
                                                  mongoc_index_model_t *const *models,
                                                  size_t n_models, const bson_t *opts,
                                                  bson_t *reply, bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_create_indexes_with_opts(collection->driver, models, n_models,
                                                          opts, reply, error);
    }
    /* This call only reads the models. The command is a call of its own, and counts its failure. */
    call_t call;
    call_start(&call, &collection->target, CALL_READ, collection_concerns(collection, NULL));
    const bson_t *command;
    const status_t status = make_command(&call, models, n_models, &command);
    if (status) {
        return call_conclude(&call, status, NULL, reply, error);
    }
    const bool succeeded =
        appshard_collection_write_command_with_opts(collection, command, opts, reply, error);
    call_end(&call, STATUS_OK);
    return succeeded;
}

#endif
