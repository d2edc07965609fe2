#include "server/commands.h"

#include "catalog/catalog.h"

static _Thread_local bool opening;

bool driver_is_opening_handle(void)
{
    return opening;
}

mongoc_collection_t *driver_open_collection(mongoc_client_t *client, const char *database,
                                            const char *name)
{
    opening = true;
    mongoc_collection_t *collection = mongoc_client_get_collection(client, database, name);
    opening = false;
    return collection;
}

mongoc_bulk_operation_t *driver_new_bulk(bool ordered)
{
    opening = true;
    mongoc_bulk_operation_t *bulk = mongoc_bulk_operation_new(ordered);
    opening = false;
    return bulk;
}

mongoc_bulk_operation_t *driver_create_bulk(mongoc_collection_t *collection, const bson_t *opts)
{
    opening = true;
    mongoc_bulk_operation_t *bulk =
        mongoc_collection_create_bulk_operation_with_opts(collection, opts);
    opening = false;
    return bulk;
}

static void destroy_collection(void *collection)
{
    mongoc_collection_destroy(collection);
}

static void set_w(mongoc_collection_t *collection, int32_t w)
{
    mongoc_write_concern_t *concern = mongoc_write_concern_new();
    mongoc_write_concern_set_w(concern, w);
    mongoc_collection_set_write_concern(collection, concern);
    mongoc_write_concern_destroy(concern);
}

static mongoc_collection_t *open_in_scratch(call_t *call, const char *database, const char *name)
{
    return arena_own(&call->arena, driver_open_collection(call->target.client, database, name),
                     destroy_collection);
}

static mongoc_collection_t *with_concerns(const call_t *call, mongoc_collection_t *collection)
{
    const concerns_t *concerns = &call->concerns;
    if (concerns->read_prefs) {
        mongoc_collection_set_read_prefs(collection, concerns->read_prefs);
    }
    if (concerns->read_concern) {
        mongoc_collection_set_read_concern(collection, concerns->read_concern);
    }
    if (concerns->write_concern) {
        mongoc_collection_set_write_concern(collection, concerns->write_concern);
    }
    if (!mongoc_write_concern_is_acknowledged(mongoc_collection_get_write_concern(collection))) {
        set_w(collection, 1);
    }
    return collection;
}

mongoc_collection_t *driver_collection(call_t *call, const char *name)
{
    return with_concerns(call, open_in_scratch(call, call->target.database, name));
}

bson_t *options_with_session(call_t *call, const bson_t *opts)
{
    bson_t *all = arena_doc(&call->arena);
    doc_append_all(all, opts);
    if (call->own_transaction) {
        (void)mongoc_client_session_append(call->own_transaction, all, NULL);
    } else if (call->session) {
        bson_concat(all, call->session);
    }
    return all;
}

static const bson_t *read_options(call_t *call, const bson_t *opts)
{
    if (!call->session && !call->own_transaction && !call->server) {
        return opts;
    }
    bson_t *all = options_with_session(call, opts);
    if (call->server && !call->own_transaction) {
        bson_concat(all, call->server);
    }
    return all;
}

mongoc_cursor_t *server_find(call_t *call, const char *name, const bson_t *filter,
                             const bson_t *opts)
{
    const arena_t mark = call->arena;
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(
        driver_collection(call, name), filter ? filter : arena_doc(&call->arena),
        read_options(call, opts), NULL);
    arena_rewind(&call->arena, &mark);
    return cursor;
}

mongoc_database_t *driver_open_database(call_t *call)
{
    opening = true;
    mongoc_database_t *database =
        mongoc_client_get_database(call->target.client, call->target.database);
    opening = false;
    mongoc_database_set_read_prefs(database, call->concerns.read_prefs);
    mongoc_database_set_read_concern(database, call->concerns.read_concern);
    mongoc_database_set_write_concern(database, call->concerns.write_concern);
    return database;
}

static mongoc_cursor_t *aggregate_on_database(call_t *call, const bson_t *pipeline,
                                              const bson_t *opts)
{
    mongoc_database_t *database = driver_open_database(call);
    mongoc_cursor_t *cursor = mongoc_database_aggregate(database, pipeline, opts, NULL);
    mongoc_database_destroy(database);
    return cursor;
}

mongoc_cursor_t *server_aggregate(call_t *call, const char *name, const bson_t *pipeline,
                                  const bson_t *opts)
{
    const arena_t mark = call->arena;
    mongoc_cursor_t *cursor =
        name[0] ? mongoc_collection_aggregate(driver_collection(call, name), MONGOC_QUERY_NONE,
                                              pipeline, read_options(call, opts), NULL)
                : aggregate_on_database(call, pipeline, read_options(call, opts));
    arena_rewind(&call->arena, &mark);
    return cursor;
}

bool server_cursor_next(call_t *call, mongoc_cursor_t *cursor, const bson_t **doc)
{
    bson_error_t error;
    const bson_t *reply;
    /* A batch may be empty without being the last. */
    while (mongoc_cursor_more(cursor)) {
        if (mongoc_cursor_next(cursor, doc)) {
            return true;
        }
    }
    return mongoc_cursor_error_document(cursor, &error, &reply) && call_fail(call, &error, reply);
}

static bool conclude(call_t *call, bool ok, const bson_t *answer, const bson_error_t *error,
                     const bson_t **reply)
{
    if (reply) {
        *reply = answer;
    }
    if (doc_flag(answer, "ok") && doc_has(answer, "writeConcernError")) {
        call_note_concern_error(call, doc_child(&call->arena, answer, "writeConcernError"), answer);
        return true;
    }
    return ok || call_fail(call, error, answer);
}

/* A command needs a handle only for its database and its concerns. */
static mongoc_collection_t *command_handle(call_t *call, const char *database)
{
    return open_in_scratch(call, database, LAYOUTS_COLLECTION);
}

bool run_read_command(call_t *call, const bson_t *command, const bson_t **reply)
{
    bson_t *answer = arena_doc(&call->arena);
    bson_error_t error;
    /* The driver adds the handle's read concern unless the options have one. */
    const bson_t *opts = doc_only(&call->arena, command, NAMES("readConcern"));
    if (!bson_empty(opts)) {
        command = doc_except(&call->arena, command, NAMES("readConcern"));
    }
    const bool ok = mongoc_collection_read_command_with_opts(
        with_concerns(call, command_handle(call, call->target.database)), command, NULL,
        read_options(call, opts), answer, &error);
    return conclude(call, ok, answer, &error, reply);
}

bool run_plain_command(call_t *call, const bson_t *command, const bson_t **reply)
{
    bson_t *answer = arena_doc(&call->arena);
    bson_error_t error;
    const bool ok = mongoc_collection_command_with_opts(command_handle(call, call->target.database),
                                                        command, call->concerns.read_prefs,
                                                        read_options(call, NULL), answer, &error);
    return conclude(call, ok, answer, &error, reply);
}

bool run_write_command_on(call_t *call, const char *database, const bson_t *command,
                          const bson_t **reply)
{
    bson_t *answer = arena_doc(&call->arena);
    bson_error_t error;
    const bool ok = mongoc_collection_write_command_with_opts(
        with_concerns(call, command_handle(call, database)), command,
        options_with_session(call, NULL), answer, &error);
    return conclude(call, ok, answer, &error, reply);
}

bool run_write_command(call_t *call, const bson_t *command, const bson_t **reply)
{
    return run_write_command_on(call, call->target.database, command, reply);
}

bool run_internal_command(call_t *call, const char *database, const bson_t *command,
                          const bson_t **reply)
{
    /* A caller that can do without a primary must not be made to wait for one. */
    const mongoc_read_prefs_t *theirs = call->concerns.read_prefs;
    const bool needs_primary = !theirs || mongoc_read_prefs_get_mode(theirs) == MONGOC_READ_PRIMARY;
    mongoc_read_prefs_t *prefs =
        mongoc_read_prefs_new(needs_primary ? MONGOC_READ_PRIMARY : MONGOC_READ_PRIMARY_PREFERRED);
    mongoc_read_concern_t *concern = mongoc_read_concern_new();
    mongoc_collection_t *handle = command_handle(call, database);
    mongoc_collection_set_read_concern(handle, concern);
    bson_t *answer = arena_doc(&call->arena);
    bson_error_t error;
    const bool ok =
        mongoc_collection_read_command_with_opts(handle, command, prefs, NULL, answer, &error);
    mongoc_read_concern_destroy(concern);
    mongoc_read_prefs_destroy(prefs);
    return conclude(call, ok, answer, &error, reply);
}

bool run_internal_write(call_t *call, const bson_t *command, const bson_t **reply)
{
    /* On one oplog, the caller's later write cannot outlive ours, so ours need not wait. */
    mongoc_collection_t *handle = command_handle(call, call->target.database);
    set_w(handle, call->catalog && call->catalog->deployment == DEPLOYMENT_CLUSTER
                      ? MONGOC_WRITE_CONCERN_W_MAJORITY
                      : 1);
    bson_t *answer = arena_doc(&call->arena);
    bson_error_t error;
    const bool ok =
        mongoc_collection_write_command_with_opts(handle, command, NULL, answer, &error);
    return conclude(call, ok, answer, &error, reply);
}

bool server_list_collections(call_t *call, const bson_t *filter, bool names_only, docs_t *entries)
{
    arena_t *arena = &call->arena;
    const bson_t *reply;
    if (!run_internal_command(call, call->target.database,
                              DOC(arena, "listCollections", BCON_INT32(1), "filter",
                                  BCON_DOCUMENT(filter), "nameOnly", BCON_BOOL(names_only)),
                              &reply)) {
        return false;
    }
    if (doc_int(reply, "cursor.id") != 0) {
        return CALL_FAIL(call, APPSHARD_ERROR_LIMIT,
                         "%s has more collections than fit in one reply; purge old periods",
                         call->target.database);
    }
    DOC_EACH (entry, doc_child(arena, reply, "cursor.firstBatch")) {
        VEC_PUSH(arena, *entries, iter_doc(arena, &entry));
    }
    return true;
}

bool wire_fail_statement(call_t *call, const bson_t *write_error, const bson_error_t *driver_error)
{
    const bool api_version_2 = driver_error && driver_error->domain == MONGOC_ERROR_SERVER;
    const char *message = doc_string(write_error, "errmsg");
    bson_error_t error;
    bson_set_error(&error, api_version_2 ? MONGOC_ERROR_SERVER : MONGOC_ERROR_COLLECTION,
                   (uint32_t)doc_int(write_error, "code"), "%s", message ? message : "");
    call_fail(call, &error, write_error);
    call->failure.of_statement = true;
    return false;
}

bool wire_check_write_errors(call_t *call, const bson_t *reply, const bson_error_t *driver_error)
{
    const bson_t *first = doc_child(&call->arena, reply, "writeErrors.0");
    return !first || wire_fail_statement(call, first, driver_error);
}
