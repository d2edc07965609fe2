/* Each step goes to a bulk operation of the driver's too. That checks it as the driver would, and
 * is what runs if the collection turns out not to be listed. */
#include "api/collection.h"
#include "api/instance.h"
#include "api/preload_support.h"
#include "api/reply.h"
#include "api/write_model.h"
#include "server/commands.h"
#include "write/insert.h"

#if MONGOC_CHECK_VERSION(1, 28, 0)
#define driver_bulk_set_server_id mongoc_bulk_operation_set_server_id
#define driver_bulk_get_server_id mongoc_bulk_operation_get_server_id
#else
#define driver_bulk_set_server_id mongoc_bulk_operation_set_hint
#define driver_bulk_get_server_id mongoc_bulk_operation_get_hint
#endif

struct appshard_bulk_operation {
    mongoc_bulk_operation_t *plain;
    arena_t arena;
    appshard_t *shard;
    mongoc_client_t *client;
    const char *database;
    const char *collection;
    bool ordered;
    bool ids_may_be_taken; /* some are the caller's, or were sent before */
    const bson_t *opts;    /* sessionId, and the fields of the command */
    VEC(operation_t) ops;
    bson_error_t first_error; /* of a step that had no way to report it */
};

static appshard_bulk_operation_t *wrap(mongoc_bulk_operation_t *plain, bool ordered)
{
    appshard_bulk_operation_t *bulk = bson_malloc0(sizeof *bulk);
    bulk->plain = plain;
    bulk->ordered = ordered;
    return bulk;
}

static const char *keep_text(appshard_bulk_operation_t *bulk, const char *text)
{
    return text ? arena_strndup(&bulk->arena, text, strlen(text)) : NULL;
}

appshard_bulk_operation_t *appshard_bulk_operation_new(bool ordered)
{
    return wrap(driver_new_bulk(ordered), ordered);
}

appshard_bulk_operation_t *
appshard_collection_create_bulk_operation_with_opts(appshard_collection_t *collection,
                                                    const bson_t *opts)
{
    appshard_bulk_operation_t *bulk = wrap(driver_create_bulk(collection->plain, opts),
                                           !doc_has(opts, "ordered") || doc_flag(opts, "ordered"));
    bulk->shard = router_retain(collection->target.router);
    bulk->client = collection->target.client;
    bulk->database = keep_text(bulk, collection->target.database);
    bulk->collection = keep_text(bulk, collection->target.name);
    bulk->opts = doc_only(&bulk->arena, opts, NAMES("sessionId", "let", "comment"));
    return bulk;
}

void appshard_bulk_operation_destroy(appshard_bulk_operation_t *bulk)
{
    if (bulk) {
        mongoc_bulk_operation_destroy(bulk->plain);
        arena_free(&bulk->arena);
        router_release(bulk->shard);
        bson_free(bulk);
    }
}

static bool add(appshard_bulk_operation_t *bulk, write_model_t step, bson_error_t *error)
{
    if (bulk->first_error.domain) {
        bson_set_error(error, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                       "Bulk operation is invalid from prior error: %s", bulk->first_error.message);
        return false;
    }
    if (!write_model_add(bulk->plain, &step, error)) {
        return false;
    }
    step.selector = arena_copy(&bulk->arena, step.selector);
    /* As in the driver, a second execution sends the same ids. */
    bool generated = false;
    if (step.kind == MODEL_INSERT) {
        step.document = insert_with_id(&bulk->arena, step.document, &generated);
        bulk->ids_may_be_taken = bulk->ids_may_be_taken || !generated;
    }
    step.document = generated ? step.document : arena_copy(&bulk->arena, step.document);
    VEC_PUSH(&bulk->arena, bulk->ops, write_model_operation(&bulk->arena, &step));
    return true;
}

static void add_or_spoil(appshard_bulk_operation_t *bulk, write_model_kind_t kind,
                         const bson_t *selector, const bson_t *document, bool upsert)
{
    bson_t opts = BSON_INITIALIZER;
    bson_error_t error;
    if (upsert) {
        BSON_APPEND_BOOL(&opts, "upsert", true);
    }
    if (!bulk->first_error.domain &&
        !add(bulk, (write_model_t){kind, selector, document, &opts}, &error)) {
        bulk->first_error = error;
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard", "%s", error.message);
    }
    bson_destroy(&opts);
}

/* The driver answers with the id of the server that took the writes. */
static uint32_t note_server(appshard_bulk_operation_t *bulk)
{
    if (driver_bulk_get_server_id(bulk->plain) == 0) {
        mongoc_server_description_t *server =
            mongoc_client_select_server(bulk->client, true, NULL, NULL);
        driver_bulk_set_server_id(bulk->plain, server ? mongoc_server_description_id(server) : 0);
        mongoc_server_description_destroy(server);
    }
    return BSON_MAX(driver_bulk_get_server_id(bulk->plain), 1);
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

uint32_t appshard_bulk_operation_execute(appshard_bulk_operation_t *bulk, bson_t *reply,
                                         bson_error_t *error)
{
    if (bulk->first_error.domain) {
        return fail_unsent(&bulk->first_error, reply, error);
    }
    if (!bulk->client || !bulk->database || !bulk->collection || bulk->ops.count == 0) {
        return mongoc_bulk_operation_execute(bulk->plain, reply,
                                             error); /* it says what is missing */
    }
    bulk->shard = bulk->shard ? bulk->shard : router_sole();
    if (!bulk->shard) {
        bson_error_t cause;
        error_set(
            &cause, APPSHARD_ERROR_REFUSED,
            "this bulk operation belongs to no shard; call appshard_bulk_operation_set_shard()");
        return fail_unsent(&cause, reply, error);
    }
    const target_t target =
        target_resolve(bulk->shard, bulk->client, bulk->database, bulk->collection);
    if (!target.state) {
        return mongoc_bulk_operation_execute(bulk->plain, reply, error);
    }
    call_t call;
    call_start(&call, &target,
               (concerns_t){.write_concern = mongoc_bulk_operation_get_write_concern(bulk->plain)});
    const write_t write = {.ops = bulk->ops.items,
                           .count = bulk->ops.count,
                           .ordered = bulk->ordered,
                           .opts = options_for_server(&call.arena, bulk->opts),
                           .ids_are_ours = !bulk->ids_may_be_taken};
    bulk->ids_may_be_taken = true;
    const bson_t *answer =
        call_take_options(&call, bulk->opts) ? write_and_reply(&call, &write, REPLY_BULK) : NULL;
    const bool reached =
        call.failure.error.domain != MONGOC_ERROR_SERVER_SELECTION && !call.out_of_reach;
    const bool ok = call_conclude(&call, reached ? answer : NULL, reply, error);
    const uint32_t server_id = reached ? note_server(bulk) : 0;
    return ok ? server_id : 0;
}

bool appshard_bulk_operation_insert_with_opts(appshard_bulk_operation_t *bulk,
                                              const bson_t *document, const bson_t *opts,
                                              bson_error_t *error)
{
    return add(bulk, (write_model_t){MODEL_INSERT, NULL, document, opts}, error);
}

bool appshard_bulk_operation_remove_many_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *opts,
                                                   bson_error_t *error)
{
    return add(bulk, (write_model_t){MODEL_DELETE_MANY, selector, NULL, opts}, error);
}

bool appshard_bulk_operation_remove_one_with_opts(appshard_bulk_operation_t *bulk,
                                                  const bson_t *selector, const bson_t *opts,
                                                  bson_error_t *error)
{
    return add(bulk, (write_model_t){MODEL_DELETE_ONE, selector, NULL, opts}, error);
}

bool appshard_bulk_operation_replace_one_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *document,
                                                   const bson_t *opts, bson_error_t *error)
{
    return add(bulk, (write_model_t){MODEL_REPLACE, selector, document, opts}, error);
}

bool appshard_bulk_operation_update_many_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *document,
                                                   const bson_t *opts, bson_error_t *error)
{
    return add(bulk, (write_model_t){MODEL_UPDATE_MANY, selector, document, opts}, error);
}

bool appshard_bulk_operation_update_one_with_opts(appshard_bulk_operation_t *bulk,
                                                  const bson_t *selector, const bson_t *document,
                                                  const bson_t *opts, bson_error_t *error)
{
    return add(bulk, (write_model_t){MODEL_UPDATE_ONE, selector, document, opts}, error);
}

void appshard_bulk_operation_insert(appshard_bulk_operation_t *bulk, const bson_t *document)
{
    add_or_spoil(bulk, MODEL_INSERT, NULL, document, false);
}

void appshard_bulk_operation_remove(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    add_or_spoil(bulk, MODEL_DELETE_MANY, selector, NULL, false);
}

void appshard_bulk_operation_remove_one(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    add_or_spoil(bulk, MODEL_DELETE_ONE, selector, NULL, false);
}

void appshard_bulk_operation_replace_one(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                         const bson_t *document, bool upsert)
{
    add_or_spoil(bulk, MODEL_REPLACE, selector, document, upsert);
}

void appshard_bulk_operation_update(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                    const bson_t *document, bool upsert)
{
    add_or_spoil(bulk, MODEL_UPDATE_MANY, selector, document, upsert);
}

void appshard_bulk_operation_update_one(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                        const bson_t *document, bool upsert)
{
    add_or_spoil(bulk, MODEL_UPDATE_ONE, selector, document, upsert);
}

/* The options without one of them, ready for its new value. */
static bson_t *reset_option(appshard_bulk_operation_t *bulk, const char *name)
{
    bson_t *opts = doc_except(&bulk->arena, bulk->opts, NAMES(name));
    bulk->opts = opts;
    return opts;
}

void appshard_bulk_operation_set_bypass_document_validation(appshard_bulk_operation_t *bulk,
                                                            bool bypass)
{
    mongoc_bulk_operation_set_bypass_document_validation(bulk->plain, bypass);
    bson_t *opts = reset_option(bulk, "bypassDocumentValidation");
    if (bypass) {
        BSON_APPEND_BOOL(opts, "bypassDocumentValidation", true);
    }
}

void appshard_bulk_operation_set_comment(appshard_bulk_operation_t *bulk,
                                         const bson_value_t *comment)
{
    mongoc_bulk_operation_set_comment(bulk->plain, comment);
    BSON_APPEND_VALUE(reset_option(bulk, "comment"), "comment", comment);
}

void appshard_bulk_operation_set_let(appshard_bulk_operation_t *bulk, const bson_t *let)
{
    mongoc_bulk_operation_set_let(bulk->plain, let);
    BSON_APPEND_DOCUMENT(reset_option(bulk, "let"), "let", let);
}

void appshard_bulk_operation_set_client_session(appshard_bulk_operation_t *bulk,
                                                mongoc_client_session_t *client_session)
{
    mongoc_bulk_operation_set_client_session(bulk->plain, client_session);
    (void)mongoc_client_session_append(client_session, reset_option(bulk, "sessionId"), NULL);
}

void appshard_bulk_operation_set_write_concern(appshard_bulk_operation_t *bulk,
                                               const mongoc_write_concern_t *write_concern)
{
    mongoc_bulk_operation_set_write_concern(bulk->plain, write_concern);
}

const mongoc_write_concern_t *
appshard_bulk_operation_get_write_concern(const appshard_bulk_operation_t *bulk)
{
    return mongoc_bulk_operation_get_write_concern(bulk->plain);
}

void appshard_bulk_operation_set_database(appshard_bulk_operation_t *bulk, const char *database)
{
    mongoc_bulk_operation_set_database(bulk->plain, database);
    bulk->database = keep_text(bulk, database);
}

void appshard_bulk_operation_set_collection(appshard_bulk_operation_t *bulk, const char *collection)
{
    mongoc_bulk_operation_set_collection(bulk->plain, collection);
    bulk->collection = keep_text(bulk, collection);
}

void appshard_bulk_operation_set_client(appshard_bulk_operation_t *bulk, void *client)
{
    mongoc_bulk_operation_set_client(bulk->plain, client);
    bulk->client = client;
}

void appshard_bulk_operation_set_shard(appshard_bulk_operation_t *bulk, appshard_t *shard)
{
    appshard_t *previous = bulk->shard;
    bulk->shard = router_retain(shard);
    router_release(previous);
}

void appshard_bulk_operation_set_server_id(appshard_bulk_operation_t *bulk, uint32_t server_id)
{
    driver_bulk_set_server_id(bulk->plain, server_id);
}

uint32_t appshard_bulk_operation_get_server_id(const appshard_bulk_operation_t *bulk)
{
    return driver_bulk_get_server_id(bulk->plain);
}

const mongoc_bulk_operation_t *appshard_preload_driver_bulk(const appshard_bulk_operation_t *bulk)
{
    return bulk->plain;
}
