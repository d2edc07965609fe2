/* The functions that driver 2 dropped, but for those on indexes. Each is an adapter onto its
 * successor. */
#include "api/collection.h"
#include "api/command.h"
#include "api/command_routing.h"
#include "api/count.h"
#include "api/cursor.h"
#include "api/preload_support.h"
#include "api/typed_write.h"

#if MONGOC_MAJOR_VERSION < 2
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void append_flags(bson_t *opts, mongoc_query_flags_t flags)
{
    static const struct {
        mongoc_query_flags_t flag;
        const char *option;
    } OPTIONS[] = {
        {MONGOC_QUERY_TAILABLE_CURSOR, "tailable"},
        {MONGOC_QUERY_NO_CURSOR_TIMEOUT, "noCursorTimeout"},
        {MONGOC_QUERY_AWAIT_DATA, "awaitData"},
        {MONGOC_QUERY_EXHAUST, "exhaust"},
        {MONGOC_QUERY_PARTIAL, "allowPartialResults"},
    };
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (HAS_FLAG(flags, OPTIONS[i].flag)) {
            BSON_APPEND_BOOL(opts, OPTIONS[i].option, true);
        }
    }
}

/* The old find takes its options by wrapping the filter: {$query: filter, $orderby: ...}. Such a
 * query is malformed if it also has fields without a `$`, or if $query is no document. */
static bool is_badly_wrapped(const bson_t *query)
{
    if (!doc_has(query, "$query")) {
        return false;
    }
    DOC_EACH (field, query) {
        if (bson_iter_key(&field)[0] != '$') {
            return true;
        }
    }
    const bson_type_t type = doc_value(query, "$query").value_type;
    return type != BSON_TYPE_DOCUMENT && type != BSON_TYPE_ARRAY;
}

static const char *option_of_modifier(const bson_iter_t *modifier)
{
    if (iter_is(modifier, "$orderby")) {
        return "sort";
    }
    if (iter_is(modifier, "$showDiskLoc")) {
        return "showRecordId";
    }
    return bson_iter_key(modifier) + strlen("$");
}

/* Returns the query's filter, and appends the modifiers of a wrapped query to `opts`. */
static const bson_t *unwrap_query(arena_t *arena, const bson_t *query, bson_t *opts)
{
    if (!doc_has(query, "$query")) {
        return query;
    }
    DOC_EACH (field, query) {
        if (!iter_is(&field, "$query")) {
            bson_append_iter(opts, option_of_modifier(&field), -1, &field);
        }
    }
    return doc_child(arena, query, "$query");
}

appshard_cursor_t *appshard_collection_find(appshard_collection_t *collection,
                                            mongoc_query_flags_t flags, uint32_t skip,
                                            uint32_t limit, uint32_t batch_size,
                                            const bson_t *query, const bson_t *fields,
                                            const mongoc_read_prefs_t *read_prefs)
{
    /* The driver rejects a badly wrapped query before any I/O, so it is left to say so. */
    if (!collection_is_listed(collection) || is_badly_wrapped(query)) {
        return appshard_cursor_wrap(mongoc_collection_find(collection->driver, flags, skip, limit,
                                                           batch_size, query, fields, read_prefs));
    }
    arena_t arena = {0};
    bson_t *opts = arena_doc(&arena);
    const bson_t *filter = unwrap_query(&arena, query, opts);
    append_flags(opts, flags);
    if (!doc_is_empty(fields)) {
        BSON_APPEND_DOCUMENT(opts, "projection", fields);
    }
    if (skip > 0) {
        BSON_APPEND_INT64(opts, "skip", skip);
    }
    appshard_cursor_t *cursor =
        appshard_collection_find_with_opts(collection, filter, opts, read_prefs);
    if (limit != 0) {
        /* The parameter is unsigned, but the driver takes a negative limit through it. */
        appshard_cursor_set_limit(cursor, (int32_t)limit);
    }
    appshard_cursor_set_batch_size(cursor, batch_size);
    arena_free(&arena);
    return cursor;
}

static status_t run_for_cursor(call_t *call, const bson_t *body, const bson_t **reply)
{
    const command_t command = {.router = call->target.router,
                               .client = call->target.client,
                               .database = call->target.database,
                               .concerns = call->concerns,
                               .mode = COMMAND_GENERIC,
                               .body = body};
    bson_t *answer = arena_doc(&call->arena);
    bson_error_t error;
    if (!command_run(&command, answer, &error)) {
        return status_from_error(call, &error, answer);
    }
    *reply = answer;
    return STATUS_OK;
}

appshard_cursor_t *appshard_collection_command(appshard_collection_t *collection,
                                               mongoc_query_flags_t flags, uint32_t skip,
                                               uint32_t limit, uint32_t batch_size,
                                               const bson_t *command, const bson_t *fields,
                                               const mongoc_read_prefs_t *read_prefs)
{
    const target_t *target = &collection->target;
    if (!command_is_routed(target->router, target->database, command)) {
        return appshard_cursor_wrap(mongoc_collection_command(
            collection->driver, flags, skip, limit, batch_size, command, fields, read_prefs));
    }
    return cursor_for_command(target, collection_concerns(collection, read_prefs), command,
                              run_for_cursor);
}

int64_t appshard_collection_count_with_opts(appshard_collection_t *collection,
                                            mongoc_query_flags_t flags, const bson_t *query,
                                            int64_t skip, int64_t limit, const bson_t *opts,
                                            const mongoc_read_prefs_t *read_prefs,
                                            bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_count_with_opts(collection->driver, flags, query, skip, limit,
                                                 opts, read_prefs, error);
    }
    bson_t *command = BCON_NEW("count", BCON_UTF8(collection->target.name));
    if (query) {
        BSON_APPEND_DOCUMENT(command, "query", query);
    }
    if (limit != 0) {
        BSON_APPEND_INT64(command, "limit", limit);
    }
    if (skip != 0) {
        BSON_APPEND_INT64(command, "skip", skip);
    }
    const int64_t count = count_by_command(collection, command, "n", opts, read_prefs, NULL, error);
    bson_destroy(command);
    return count;
}

int64_t appshard_collection_count(appshard_collection_t *collection, mongoc_query_flags_t flags,
                                  const bson_t *query, int64_t skip, int64_t limit,
                                  const mongoc_read_prefs_t *read_prefs, bson_error_t *error)
{
    return appshard_collection_count_with_opts(collection, flags, query, skip, limit, NULL,
                                               read_prefs, error);
}

bool appshard_collection_insert_bulk(appshard_collection_t *collection, mongoc_insert_flags_t flags,
                                     const bson_t **documents, uint32_t n_documents,
                                     const mongoc_write_concern_t *write_concern,
                                     bson_error_t *error)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_insert_bulk(collection->driver, flags, documents, n_documents,
                                             write_concern, error);
    }
    bson_t *opts =
        BCON_NEW("ordered", BCON_BOOL(!HAS_FLAG(flags, MONGOC_INSERT_CONTINUE_ON_ERROR)));
    if (HAS_FLAG(flags, MONGOC_INSERT_NO_VALIDATE)) {
        BSON_APPEND_BOOL(opts, "validate", false);
    }
    const typed_write_t write = {.kind = MODEL_INSERT,
                                 .documents = documents,
                                 .count = n_documents,
                                 .opts = opts,
                                 .form = REPLY_LEGACY};
    const bool succeeded = typed_write_run_legacy(collection, &write, write_concern, error);
    bson_destroy(opts);
    return succeeded;
}

bool appshard_collection_save(appshard_collection_t *collection, const bson_t *document,
                              const mongoc_write_concern_t *write_concern, bson_error_t *error)
{
    bson_iter_t id;
    if (!doc_find(document, "_id", &id)) {
        return appshard_collection_insert(collection, MONGOC_INSERT_NONE, document, write_concern,
                                          error);
    }
    /* The driver checks the document as it would for an insert, and not as a replacement. */
    const write_model_t as_insert = {.kind = MODEL_INSERT, .document = document};
    if (!write_model_check(&as_insert, error)) {
        return false;
    }
    const mongoc_update_flags_t flags =
        (mongoc_update_flags_t)((unsigned)MONGOC_UPDATE_UPSERT | MONGOC_UPDATE_NO_VALIDATE);
    bson_t *selector = BCON_NEW("_id", BCON_ITER(&id));
    const bool succeeded =
        appshard_collection_update(collection, flags, selector, document, write_concern, error);
    bson_destroy(selector);
    return succeeded;
}

bool appshard_collection_delete(appshard_collection_t *collection, mongoc_delete_flags_t flags,
                                const bson_t *selector, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error)
{
    return appshard_collection_remove(collection, (mongoc_remove_flags_t)flags, selector,
                                      write_concern, error);
}

const bson_t *appshard_collection_get_last_error(const appshard_collection_t *collection)
{
    if (!collection_intercepts_writes(collection)) {
        return mongoc_collection_get_last_error(collection->driver);
    }
    return collection->last_error;
}

appshard_bulk_operation_t *
appshard_collection_create_bulk_operation(appshard_collection_t *collection, bool ordered,
                                          const mongoc_write_concern_t *write_concern)
{
    bson_t *opts = BCON_NEW("ordered", BCON_BOOL(ordered));
    appshard_bulk_operation_t *bulk =
        appshard_collection_create_bulk_operation_with_opts(collection, opts);
    if (write_concern) {
        appshard_bulk_operation_set_write_concern(bulk, write_concern);
    }
    bson_destroy(opts);
    return bulk;
}

/* Runs {name: collection} with the options as its further fields. */
static bool run_named_command(appshard_collection_t *collection, const char *name,
                              const bson_t *options, const mongoc_read_prefs_t *read_prefs,
                              bson_t *reply, bson_error_t *error)
{
    bson_t *command = BCON_NEW(BCON_UTF8(name), BCON_UTF8(collection->target.name));
    doc_append_except(command, options, NAMES(name));
    const bool succeeded =
        appshard_collection_command_simple(collection, command, read_prefs, reply, error);
    bson_destroy(command);
    return succeeded;
}

/* The driver rejects an option of the wrong type before any I/O, so it is left to say so. */
static bool has_other_type(const bson_t *options, const char *name, bson_type_t type)
{
    return doc_has(options, name) && doc_value(options, name).value_type != type;
}

bool appshard_collection_stats(appshard_collection_t *collection, const bson_t *options,
                               bson_t *reply, bson_error_t *error)
{
    if (has_other_type(options, "scale", BSON_TYPE_INT32)) {
        return mongoc_collection_stats(collection->driver, options, reply, error);
    }
    return run_named_command(collection, "collStats", options,
                             appshard_collection_get_read_prefs(collection), reply, error);
}

bool appshard_collection_validate(appshard_collection_t *collection, const bson_t *options,
                                  bson_t *reply, bson_error_t *error)
{
    if (has_other_type(options, "full", BSON_TYPE_BOOL)) {
        return mongoc_collection_validate(collection->driver, options, reply, error);
    }
    return run_named_command(collection, "validate", options, NULL, reply, error);
}

bool appshard_cursor_is_alive(const appshard_cursor_t *cursor)
{
    return appshard_cursor_more((appshard_cursor_t *)cursor);
}

appshard_cursor_t *appshard_cursor_new_from_command_reply(mongoc_client_t *client, bson_t *reply,
                                                          uint32_t server_id)
{
    appshard_cursor_t *cursor = appshard_preload_resume_cursor(client, reply, NULL);
    return cursor ? cursor
                  : appshard_cursor_wrap(
                        mongoc_cursor_new_from_command_reply(client, reply, server_id));
}

void appshard_bulk_operation_delete(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    appshard_bulk_operation_remove(bulk, selector);
}

void appshard_bulk_operation_delete_one(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    appshard_bulk_operation_remove_one(bulk, selector);
}

void appshard_bulk_operation_set_hint(appshard_bulk_operation_t *bulk, uint32_t server_id)
{
    appshard_bulk_operation_set_server_id(bulk, server_id);
}

uint32_t appshard_bulk_operation_get_hint(const appshard_bulk_operation_t *bulk)
{
    return appshard_bulk_operation_get_server_id(bulk);
}

#endif
