/* Bulk operations. The program may name the collection at any time before it executes one, so it is
 * not known at first whether that is listed. Each write model and setting therefore also goes to a
 * bulk operation of the driver's. That one checks them, and runs on an unlisted collection. */
#include "api/call_end.h"
#include "api/collection.h"
#include "api/instance.h"
#include "api/preload_support.h"
#include "api/write_execute.h"
#include "api/write_model.h"
#include "server/call_options.h"
#include "server/driver_quirks.h"
#include "write/insert.h"

struct appshard_bulk_operation {
    mongoc_bulk_operation_t *driver; /* It also holds the write concern and the server id. */
    arena_t arena;
    /* Each of these four is NULL until it is set. The router is retained. */
    appshard_t *router;
    mongoc_client_t *client;
    const char *database;
    const char *collection;
    bool ordered;
    bool ids_may_be_taken; /* Some inserted ids are the caller's, or have been sent before. */
    const bson_t *opts;    /* The sessionId, and the fields of the command. */
    VEC(operation_t) ops;
    /* The first error of a function that cannot return one. It fails all later calls. */
    bson_error_t deferred_error;
};

/* ---- Making and destroying ---- */

static appshard_bulk_operation_t *bulk_new(mongoc_bulk_operation_t *driver, bool ordered)
{
    appshard_bulk_operation_t *bulk = bson_malloc0(sizeof *bulk);
    bulk->driver = driver;
    bulk->ordered = ordered;
    return bulk;
}

static const char *copy_name(appshard_bulk_operation_t *bulk, const char *name)
{
    return name ? arena_strndup(&bulk->arena, name, strlen(name)) : NULL;
}

appshard_bulk_operation_t *appshard_bulk_operation_new(bool ordered)
{
    return bulk_new(driver_new_bulk(ordered), ordered);
}

appshard_bulk_operation_t *
appshard_collection_create_bulk_operation_with_opts(appshard_collection_t *collection,
                                                    const bson_t *opts)
{
    const bool ordered = doc_is_ordered(opts);
    appshard_bulk_operation_t *bulk =
        bulk_new(driver_create_bulk(collection->driver, opts), ordered);
    bulk->router = router_retain(collection->target.router);
    bulk->client = collection->target.client;
    bulk->database = copy_name(bulk, collection->target.database);
    bulk->collection = copy_name(bulk, collection->target.name);
    bulk->opts = doc_only(&bulk->arena, opts, NAMES("sessionId", "let", "comment"));
    return bulk;
}

void appshard_bulk_operation_destroy(appshard_bulk_operation_t *bulk)
{
    if (bulk) {
        mongoc_bulk_operation_destroy(bulk->driver);
        arena_free(&bulk->arena);
        router_release(bulk->router);
        bson_free(bulk);
    }
}

/* ---- Executing ---- */

/* The driver's function returns the id of the server that took the writes, and keeps it. A routed
 * write does not tell its server, so this takes the primary. An id of 0 would mean a failure. */
static uint32_t note_server_id(appshard_bulk_operation_t *bulk)
{
    if (driver_bulk_get_server_id(bulk->driver) == 0) {
        mongoc_server_description_t *server =
            mongoc_client_select_server(bulk->client, true, NULL, NULL);
        driver_bulk_set_server_id(bulk->driver, server ? mongoc_server_description_id(server) : 0);
        mongoc_server_description_destroy(server);
    }
    return BSON_MAX(driver_bulk_get_server_id(bulk->driver), 1);
}

static uint32_t fail_unsent(const bson_error_t *cause, bson_t *reply, bson_error_t *error)
{
    if (reply) {
        bson_init(reply);
    }
    if (error) {
        *error = *cause;
    }
    return 0;
}

static uint32_t execute_routed(appshard_bulk_operation_t *bulk, const target_t *target,
                               bson_t *reply, bson_error_t *error)
{
    concerns_t concerns = {.write_concern = mongoc_bulk_operation_get_write_concern(bulk->driver)};
    if (!concerns.write_concern) {
        concerns.write_concern = mongoc_client_get_write_concern(bulk->client);
    }
    call_t call;
    call_start(&call, target, CALL_WRITE, concerns);
    const write_request_t request = {.ops = bulk->ops.items,
                                     .count = bulk->ops.count,
                                     .ordered = bulk->ordered,
                                     .opts = options_for_server(&call.arena, bulk->opts),
                                     .ids_are_ours = !bulk->ids_may_be_taken};
    bulk->ids_may_be_taken = true;
    const bson_t *answer = NULL;
    status_t status = call_take_options(&call, bulk->opts);
    if (!status) {
        status = write_execute(&call, &request, REPLY_BULK, &answer);
    }
    /* The driver gives an empty reply where it finds no server. Looking for the server's id would
     * then only wait for the same timeout again. */
    if (status_is(status, FAILURE_UNREACHABLE)) {
        call_conclude(&call, status, NULL, reply, error);
        return 0;
    }
    const bool succeeded = call_conclude(&call, status, answer, reply, error);
    const uint32_t server_id = note_server_id(bulk);
    return succeeded ? server_id : 0;
}

uint32_t appshard_bulk_operation_execute(appshard_bulk_operation_t *bulk, bson_t *reply,
                                         bson_error_t *error)
{
    if (bulk->deferred_error.domain) {
        return fail_unsent(&bulk->deferred_error, reply, error);
    }
    /* The driver rejects an incomplete operation before any I/O, so it is left to say so. */
    if (!bulk->client || !bulk->database || !bulk->collection || bulk->ops.count == 0) {
        return mongoc_bulk_operation_execute(bulk->driver, reply, error);
    }
    if (!bulk->router) {
        bulk->router = router_retain_sole();
    }
    if (!bulk->router) {
        bson_error_t cause;
        error_set(
            &cause, APPSHARD_ERROR_REFUSED,
            "this bulk operation belongs to no shard; call appshard_bulk_operation_set_shard()");
        return fail_unsent(&cause, reply, error);
    }
    const target_t target =
        target_resolve(bulk->router, bulk->client, bulk->database, bulk->collection);
    uint32_t server_id;
    if (target.state || target.is_reserved) {
        server_id = execute_routed(bulk, &target, reply, error);
    } else {
        server_id = mongoc_bulk_operation_execute(bulk->driver, reply, error);
    }
    target_release(&target);
    return server_id;
}

/* ---- Adding write models ---- */

/* An insert gets its id here, so that a second execution sends the same id, as in the driver. */
static const bson_t *copy_document(appshard_bulk_operation_t *bulk, const write_model_t *model)
{
    if (model->kind == MODEL_INSERT) {
        bool generated;
        const bson_t *with_id = insert_with_id(&bulk->arena, model->document, &generated);
        if (generated) {
            return with_id;
        }
        bulk->ids_may_be_taken = true;
    }
    return arena_copy(&bulk->arena, model->document);
}

static bool add_model(appshard_bulk_operation_t *bulk, write_model_t model, bson_error_t *error)
{
    if (bulk->deferred_error.domain) {
        bson_set_error(error, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                       "Bulk operation is invalid from prior error: %s",
                       bulk->deferred_error.message);
        return false;
    }
    if (!write_model_add(bulk->driver, &model, error)) {
        return false;
    }
    model.selector = arena_copy(&bulk->arena, model.selector);
    model.document = copy_document(bulk, &model);
    VEC_PUSH(&bulk->arena, bulk->ops, write_model_operation(&bulk->arena, &model));
    return true;
}

/* This serves the functions that return nothing. It logs an error, and keeps it for later. */
static void add_or_defer_error(appshard_bulk_operation_t *bulk, write_model_kind_t kind,
                               const bson_t *selector, const bson_t *document, bool upsert)
{
    if (bulk->deferred_error.domain) {
        return;
    }
    bson_t opts = BSON_INITIALIZER;
    if (upsert) {
        BSON_APPEND_BOOL(&opts, "upsert", true);
    }
    bson_error_t error;
    if (!add_model(bulk, (write_model_t){kind, selector, document, &opts}, &error)) {
        bulk->deferred_error = error;
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard", "%s", error.message);
    }
    bson_destroy(&opts);
}

bool appshard_bulk_operation_insert_with_opts(appshard_bulk_operation_t *bulk,
                                              const bson_t *document, const bson_t *opts,
                                              bson_error_t *error)
{
    return add_model(bulk, (write_model_t){MODEL_INSERT, NULL, document, opts}, error);
}

bool appshard_bulk_operation_remove_many_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *opts,
                                                   bson_error_t *error)
{
    return add_model(bulk, (write_model_t){MODEL_DELETE_MANY, selector, NULL, opts}, error);
}

bool appshard_bulk_operation_remove_one_with_opts(appshard_bulk_operation_t *bulk,
                                                  const bson_t *selector, const bson_t *opts,
                                                  bson_error_t *error)
{
    return add_model(bulk, (write_model_t){MODEL_DELETE_ONE, selector, NULL, opts}, error);
}

bool appshard_bulk_operation_replace_one_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *document,
                                                   const bson_t *opts, bson_error_t *error)
{
    return add_model(bulk, (write_model_t){MODEL_REPLACE, selector, document, opts}, error);
}

bool appshard_bulk_operation_update_many_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *document,
                                                   const bson_t *opts, bson_error_t *error)
{
    return add_model(bulk, (write_model_t){MODEL_UPDATE_MANY, selector, document, opts}, error);
}

bool appshard_bulk_operation_update_one_with_opts(appshard_bulk_operation_t *bulk,
                                                  const bson_t *selector, const bson_t *document,
                                                  const bson_t *opts, bson_error_t *error)
{
    return add_model(bulk, (write_model_t){MODEL_UPDATE_ONE, selector, document, opts}, error);
}

void appshard_bulk_operation_insert(appshard_bulk_operation_t *bulk, const bson_t *document)
{
    add_or_defer_error(bulk, MODEL_INSERT, NULL, document, false);
}

void appshard_bulk_operation_remove(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    add_or_defer_error(bulk, MODEL_DELETE_MANY, selector, NULL, false);
}

void appshard_bulk_operation_remove_one(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    add_or_defer_error(bulk, MODEL_DELETE_ONE, selector, NULL, false);
}

void appshard_bulk_operation_replace_one(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                         const bson_t *document, bool upsert)
{
    add_or_defer_error(bulk, MODEL_REPLACE, selector, document, upsert);
}

void appshard_bulk_operation_update(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                    const bson_t *document, bool upsert)
{
    add_or_defer_error(bulk, MODEL_UPDATE_MANY, selector, document, upsert);
}

void appshard_bulk_operation_update_one(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                        const bson_t *document, bool upsert)
{
    add_or_defer_error(bulk, MODEL_UPDATE_ONE, selector, document, upsert);
}

/* ---- Settings ---- */

/* Removes one option, and returns the options for the caller to append its new value. */
static bson_t *remove_option(appshard_bulk_operation_t *bulk, const char *name)
{
    bson_t *opts = doc_except(&bulk->arena, bulk->opts, NAMES(name));
    bulk->opts = opts;
    return opts;
}

void appshard_bulk_operation_set_bypass_document_validation(appshard_bulk_operation_t *bulk,
                                                            bool bypass)
{
    mongoc_bulk_operation_set_bypass_document_validation(bulk->driver, bypass);
    bson_t *opts = remove_option(bulk, "bypassDocumentValidation");
    if (bypass) {
        BSON_APPEND_BOOL(opts, "bypassDocumentValidation", true);
    }
}

void appshard_bulk_operation_set_comment(appshard_bulk_operation_t *bulk,
                                         const bson_value_t *comment)
{
    mongoc_bulk_operation_set_comment(bulk->driver, comment);
    bson_t *opts = remove_option(bulk, "comment");
    BSON_APPEND_VALUE(opts, "comment", comment);
}

void appshard_bulk_operation_set_let(appshard_bulk_operation_t *bulk, const bson_t *let)
{
    mongoc_bulk_operation_set_let(bulk->driver, let);
    bson_t *opts = remove_option(bulk, "let");
    BSON_APPEND_DOCUMENT(opts, "let", let);
}

void appshard_bulk_operation_set_client_session(appshard_bulk_operation_t *bulk,
                                                mongoc_client_session_t *client_session)
{
    mongoc_bulk_operation_set_client_session(bulk->driver, client_session);
    bson_t *opts = remove_option(bulk, "sessionId");
    (void)mongoc_client_session_append(client_session, opts, NULL);
}

void appshard_bulk_operation_set_write_concern(appshard_bulk_operation_t *bulk,
                                               const mongoc_write_concern_t *write_concern)
{
    mongoc_bulk_operation_set_write_concern(bulk->driver, write_concern);
}

const mongoc_write_concern_t *
appshard_bulk_operation_get_write_concern(const appshard_bulk_operation_t *bulk)
{
    return mongoc_bulk_operation_get_write_concern(bulk->driver);
}

void appshard_bulk_operation_set_database(appshard_bulk_operation_t *bulk, const char *database)
{
    mongoc_bulk_operation_set_database(bulk->driver, database);
    bulk->database = copy_name(bulk, database);
}

void appshard_bulk_operation_set_collection(appshard_bulk_operation_t *bulk, const char *collection)
{
    mongoc_bulk_operation_set_collection(bulk->driver, collection);
    bulk->collection = copy_name(bulk, collection);
}

void appshard_bulk_operation_set_client(appshard_bulk_operation_t *bulk, void *client)
{
    mongoc_bulk_operation_set_client(bulk->driver, client);
    bulk->client = client;
}

void appshard_bulk_operation_set_shard(appshard_bulk_operation_t *bulk, appshard_t *shard)
{
    appshard_t *previous = bulk->router;
    bulk->router = router_retain(shard);
    router_release(previous);
}

void appshard_bulk_operation_set_server_id(appshard_bulk_operation_t *bulk, uint32_t server_id)
{
    driver_bulk_set_server_id(bulk->driver, server_id);
}

uint32_t appshard_bulk_operation_get_server_id(const appshard_bulk_operation_t *bulk)
{
    return driver_bulk_get_server_id(bulk->driver);
}

const mongoc_bulk_operation_t *appshard_preload_driver_bulk(const appshard_bulk_operation_t *bulk)
{
    return bulk->driver;
}
