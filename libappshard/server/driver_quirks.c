#include "server/driver_quirks.h"

#include "base/invariant.h"
#include "layout/layout.h"
#include "server/capabilities.h"
#include "server/time_limit.h"

/* Options carry only a session's id, and the driver has no public way from the id to the session.
 * But the driver makes a cursor without I/O, and it rejects one that has a read concern, with an
 * error in the cursor domain, exactly when the session is in a transaction. */
status_t quirk_session_in_transaction(call_t *call, const bson_t *session, bool *in_transaction)
{
    const arena_t mark = call->arena;
    bson_t *opts = DOC(&call->arena, "readConcern", "{", "level", "local", "}");
    bson_concat(opts, session);
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(
        driver_collection(call, call->target.name), arena_doc(&call->arena), opts, NULL);
    bson_error_t error;
    const bool rejected = mongoc_cursor_error(cursor, &error);
    mongoc_cursor_destroy(cursor);
    arena_rewind(&call->arena, &mark);
    *in_transaction = rejected && error.domain == MONGOC_ERROR_CURSOR;
    if (rejected && !*in_transaction) {
        return status_from_error(call, &error, NULL);
    }
    return STATUS_OK;
}

/* The driver's parser for a write concern is private. But a bulk operation runs it on its options,
 * and rejects its first statement if the concern was invalid. */
status_t quirk_parse_write_concern(call_t *call, const bson_t *opts,
                                   const mongoc_write_concern_t **concern)
{
    const arena_t mark = call->arena;
    mongoc_bulk_operation_t *bulk =
        driver_create_bulk(driver_collection(call, call->target.name),
                           doc_only(&call->arena, opts, NAMES("writeConcern")));
    bson_error_t error;
    const bool valid =
        mongoc_bulk_operation_remove_one_with_opts(bulk, arena_doc(&call->arena), NULL, &error);
    *concern = call_own_write_concern(
        call, mongoc_write_concern_copy(mongoc_bulk_operation_get_write_concern(bulk)));
    mongoc_bulk_operation_destroy(bulk);
    arena_rewind(&call->arena, &mark);
    if (!valid) {
        return status_as_driver(call, MONGOC_ERROR_COMMAND, MONGOC_ERROR_COMMAND_INVALID_ARG,
                                "Invalid writeConcern");
    }
    return STATUS_OK;
}

/* The driver has no public getter for this, but every version exports its private one. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
bool _mongoc_cse_is_enabled(mongoc_client_t *client);

bool quirk_client_has_encryption(mongoc_client_t *client)
{
    return _mongoc_cse_is_enabled(client);
}

/* A client that encrypts rejects each command that it cannot analyse, and does not send it. */
status_t quirk_client_encrypts(call_t *call, bool *encrypts)
{
    const arena_t mark = call->arena;
    const status_t status = run_internal_read(
        call, call->target.database, DOC(&call->arena, "connectionStatus", BCON_INT32(1)), NULL);
    arena_rewind(&call->arena, &mark);
    *encrypts = status && status->error.domain == MONGOC_ERROR_CLIENT_SIDE_ENCRYPTION;
    return *encrypts ? STATUS_OK : status;
}

/* The client has no getter for its error API, and a raw command's write errors pass the driver
 * unseen. Only the domain of a failed command shows the API, so this sends one that must fail. */
bson_error_t quirk_sample_server_error(call_t *call)
{
    client_facts_t *client = &call_root(call)->client;
    if (client->error_domain == 0) {
        const bson_t *invalid = DOC(&call->arena, "count", BCON_INT32(0));
        time_limit_suspend(call);
        const status_t status = run_internal_read(call, call->target.database, invalid, NULL);
        time_limit_resume(call);
        client->error_domain = status_is_from_server(status) ? status->error.domain : 0;
    }
    return (bson_error_t){.domain = client->error_domain};
}

/* Few users may read the parameter `notablescan`, but planning a find that needs a scan shows it.
 * Such a server takes any filter that an index could serve, and that on `_id` has every document.
 */
const bson_t *quirk_scannable(call_t *call, const char *collection, const bson_t *filter)
{
    client_facts_t *client = &call_root(call)->client;
    if (!doc_is_empty(filter) && !client->has_asked_about_scans) {
        const bson_t *find =
            DOC(&call->arena, "find", BCON_UTF8(collection), "filter", "{", "_appshard_unindexed",
                BCON_INT32(1), "}", "batchSize", BCON_INT32(0), "singleBatch", BCON_BOOL(true));
        const status_t status = run_internal_read(call, call->target.database, find, NULL);
        client->forbids_scans = status_has_code(status, SERVER_NO_QUERY_EXECUTION_PLANS);
        client->has_asked_about_scans = true;
    }
    if (doc_is_empty(filter) || !client->forbids_scans) {
        return filter;
    }
    return DOC(&call->arena, "$and", "[", BCON_DOCUMENT(filter), "{", "_id", "{", "$gte",
               BCON_MINKEY, "}", "}", "]");
}

/* The driver cannot be told which id a session is to have. But it reads the id from this document
 * for each command, and keeps no copy of it. */
uint8_t *quirk_session_id(mongoc_client_session_t *session)
{
    const bson_value_t id = doc_value(mongoc_client_session_get_lsid(session), "id");
    INVARIANT(id.value_type == BSON_TYPE_BINARY);
    return id.value.v_binary.data;
}

/* The driver's own abort needs the session, and the library has only the id of the caller's. */
status_t quirk_abort_on_server(call_t *call)
{
    INVARIANT(call_in_transaction(call));
    const bson_t *command = DOC(&call->arena, "abortTransaction", BCON_INT32(1));
    const status_t status =
        run_write_command_with(call, "admin", DURABILITY_CALLERS, command, NULL);
    return status_tolerate(status, SERVER_NO_SUCH_TRANSACTION);
}

static bool is_on_replica_set(call_t *call)
{
    capabilities_t capabilities;
    const status_t status = capabilities_read(call, &capabilities);
    return !status && capabilities.deployment == DEPLOYMENT_REPLICA_SET;
}

/* After most errors the server has aborted the transaction itself, and the driver's abort then logs
 * a warning. A commit also ends the transaction in the driver, and fails without a warning. On a
 * replica set it cannot succeed once the primary has confirmed the abort. On a cluster it can: the
 * driver may send the abort to a mongos that never saw the transaction, and the commit to the one
 * that did. */
void quirk_end_failed_transaction(call_t *call, status_t failure)
{
    mongoc_client_session_t *session = call->own_transaction;
    INVARIANT(session);
    const bool server_has_begun =
        mongoc_client_session_get_transaction_state(session) == MONGOC_TRANSACTION_IN_PROGRESS;
    if (server_has_begun && status_is_from_server(failure) && is_on_replica_set(call)) {
        const status_t aborted = quirk_abort_on_server(call);
        if (aborted == STATUS_OK) {
            (void)mongoc_client_session_commit_transaction(session, NULL, NULL);
            return;
        }
    }
    (void)mongoc_client_session_abort_transaction(session, NULL);
}

/* A token's text is hexadecimal. It has a tag, the event's time, and some flags. That of an event
 * on a collection goes on with the collection's UUID, and then any document's key. Version 1 of it
 * has nothing else there, and version 2 names the field. */
token_facts_t quirk_read_token(const bson_t *token)
{
    enum { TIME_END = 18, UUID_AT = 32, UUID_END = 70 };
    static const char VERSION_1[] = "2B02";
    static const char UUID_TAG[] = "5A1004";
    static const char DOCUMENT_KEY[] = "646F63756D656E744B657900";
    const char *data = doc_string(token, "_data");
    if (!data || strlen(data) < TIME_END || strncmp(data, "82", 2) != 0) {
        return (token_facts_t){0};
    }
    char digits[TIME_END - 1];
    bson_strncpy(digits, data + 2, sizeof digits);
    const uint64_t time = strtoull(digits, NULL, 16);
    token_facts_t facts = {.seconds = (uint32_t)(time >> 32U), .increment = (uint32_t)time};
    if (strlen(data) > UUID_END && strncmp(data + UUID_AT, UUID_TAG, strlen(UUID_TAG)) == 0) {
        const bool is_version_1 = strncmp(data + TIME_END, VERSION_1, strlen(VERSION_1)) == 0;
        facts.is_of_whole_collection = is_version_1 ? strcmp(data + UUID_END, "04") == 0
                                                    : !strstr(data + UUID_END, DOCUMENT_KEY);
    }
    return facts;
}

/* The aggregation language cannot raise an error. But $convert fails on a type that it does not
 * know, and its error ends with the type's name. The server evaluates a constant expression while
 * it prepares the pipeline. */
const bson_t *quirk_failing_stage(arena_t *arena, const bson_t *condition, const char *message)
{
    const bson_t *fails = condition ? condition : DOC(arena, "$literal", BCON_BOOL(true));
    return DOC(arena, "$match", "{", "$expr", "{", "$convert", "{", "input", BCON_BOOL(true), "to",
               "{", "$cond", "[", BCON_DOCUMENT(fails),
               BCON_UTF8(arena_printf(arena, "none. %s.", message)), "bool", "]", "}", "}", "}",
               "}");
}

/* No public function puts an error into the driver's change stream. But the server rejects a stage
 * that it does not know, and its error quotes the stage's name. */
const bson_t *quirk_failed_change_stages(arena_t *arena, const char *message)
{
    return DOC(arena, "0", "{", BCON_UTF8(message), "{", "}", "}");
}

/* The getter gives an empty document both for an empty update and for none. Taking that for a
 * replacement would empty the stored document, so it counts as none, which the server rejects. */
const bson_t *quirk_find_and_modify_update(arena_t *arena,
                                           const mongoc_find_and_modify_opts_t *opts)
{
    bson_t *update = arena_doc(arena);
    mongoc_find_and_modify_opts_get_update(opts, update);
    return bson_empty(update) ? NULL : update;
}

#if MONGOC_CHECK_VERSION(1, 24, 0)

static status_t build_index_models(call_t *call, const char *name,
                                   mongoc_index_model_t *const *models, size_t count,
                                   const bson_t *collection_options)
{
    bson_t *create = DOC(&call->arena, "create", BCON_UTF8(name));
    doc_append_only(create, collection_options, NAMES("collation"));
    TRY(run_internal_write(call, DURABILITY_PRIMARY, create, NULL));
    bson_error_t error;
    if (!mongoc_collection_create_indexes_with_opts(driver_collection(call, name), models, count,
                                                    NULL, NULL, &error)) {
        return status_from_error(call, &error, NULL);
    }
    return STATUS_OK;
}

/* An index model is opaque, and has no getters. So the driver builds the models on an empty
 * temporary collection, and the server tells what they were. */
status_t quirk_read_index_models(call_t *call, mongoc_index_model_t *const *models, size_t count,
                                 const bson_t *collection_options, const bson_t **indexes)
{
    bson_oid_t unique;
    char digits[25];
    bson_oid_init(&unique, NULL);
    bson_oid_to_string(&unique, digits);
    const char *name = arena_printf(&call->arena, LAYOUTS_COLLECTION ".models_%s", digits);
    status_t status = build_index_models(call, name, models, count, collection_options);
    if (!status) {
        status = server_list_indexes(call, name, indexes);
    }
    (void)mongoc_collection_drop(driver_collection(call, name), NULL);
    return status;
}

#endif
