#include "server/cursor.h"

#include "base/invariant.h"
#include "server/capabilities.h"
#include "server/time_limit.h"

#include <stdalign.h>

struct server_cursor {
    bson_iter_t batch;
    mongoc_cursor_t *driver; /* Where this is set, the other members are unused. */

    call_t *call;
    bson_t *command; /* The one that opens the cursor, until it has been sent. */
    bson_t *reply;   /* The last one. */
    int64_t id;
    bson_t current;
};

static server_cursor_t *cursor_new(call_t *call, mongoc_cursor_t *driver, bson_t *command)
{
    server_cursor_t *cursor = aligned_alloc(alignof(server_cursor_t), sizeof *cursor);
    INVARIANT(cursor);
    *cursor = (server_cursor_t){.driver = driver, .call = call, .command = command};
    return cursor;
}

server_cursor_t *server_find(call_t *call, const char *name, const bson_t *filter,
                             const bson_t *opts)
{
    const arena_t mark = call->arena;
    filter = filter ? filter : arena_doc(&call->arena);
    server_cursor_t *cursor;
    if (call->raw_cursor.is_on) {
        cursor = cursor_new(call, NULL,
                            BCON_NEW("find", BCON_UTF8(name), "filter", BCON_DOCUMENT(filter)));
        doc_append_all(cursor->command, opts);
    } else {
        const bson_t *all_opts = read_options(call, time_limit_apply(call, opts));
        cursor = cursor_new(
            call,
            mongoc_collection_find_with_opts(driver_collection(call, name), filter, all_opts, NULL),
            NULL);
    }
    arena_rewind(&call->arena, &mark);
    return cursor;
}

static bson_t *aggregate_command(arena_t *arena, const char *name, const bson_t *pipeline,
                                 const bson_t *opts)
{
    bson_t *command =
        name[0] ? BCON_NEW("aggregate", BCON_UTF8(name)) : BCON_NEW("aggregate", BCON_INT32(1));
    BSON_APPEND_ARRAY(command, "pipeline", pipeline);
    if (doc_has(opts, "cursor")) {
        doc_append_all(command, opts);
    } else {
        doc_append_except(command, opts, NAMES("batchSize"));
        BSON_APPEND_DOCUMENT(command, "cursor", doc_only(arena, opts, NAMES("batchSize")));
    }
    return command;
}

server_cursor_t *server_aggregate(call_t *call, const char *name, const bson_t *pipeline,
                                  const bson_t *opts)
{
    const arena_t mark = call->arena;
    server_cursor_t *cursor = cursor_new(call, NULL, NULL);
    const bson_t *all_opts = read_options(call, time_limit_apply(call, opts));
    if (call->raw_cursor.is_on) {
        cursor->command = aggregate_command(&call->arena, name, pipeline, opts);
    } else if (name[0] == '\0') {
        mongoc_database_t *database = driver_open_database(call);
        cursor->driver = mongoc_database_aggregate(database, pipeline, all_opts, NULL);
        mongoc_database_destroy(database);
    } else {
        cursor->driver = mongoc_collection_aggregate(driver_collection(call, name),
                                                     MONGOC_QUERY_NONE, pipeline, all_opts, NULL);
    }
    arena_rewind(&call->arena, &mark);
    return cursor;
}

static status_t next_of_driver(call_t *call, mongoc_cursor_t *cursor, const bson_t **doc)
{
    /* A batch may be empty without being the last, and the driver then reports no document. */
    while (mongoc_cursor_more(cursor)) {
        if (mongoc_cursor_next(cursor, doc)) {
            return STATUS_OK;
        }
    }
    *doc = NULL;
    bson_error_t error;
    const bson_t *reply;
    if (mongoc_cursor_error_document(cursor, &error, &reply)) {
        return status_from_error(call, &error, reply);
    }
    return STATUS_OK;
}

static const char *collection_of(const server_cursor_t *cursor)
{
    return strchr(doc_string(cursor->reply, "cursor.ns"), '.') + 1;
}

/* Only the mongos that has opened a cursor knows it. A transaction keeps to one by itself. */
static status_t open_on_server(call_t *call, const bson_t *command, const bson_t **reply)
{
    if (!call->server_id && !call_in_transaction(call)) {
        capabilities_t server;
        TRY(capabilities_read(call, &server));
        TRY(server.deployment == DEPLOYMENT_CLUSTER ? server_select(call, NULL, &call->server_id)
                                                    : STATUS_OK);
    }
    TRY(run_read_command(call, command, reply));
    if (doc_has(*reply, "cursor.atClusterTime")) {
        call->raw_cursor.snapshot_time = doc_value(*reply, "cursor.atClusterTime");
    }
    return STATUS_OK;
}

static status_t get_more(call_t *call, const server_cursor_t *cursor, const bson_t **reply)
{
    bson_t *command = DOC(&call->arena, "getMore", BCON_INT64(cursor->id), "collection",
                          BCON_UTF8(collection_of(cursor)));
    if (call->raw_cursor.batch_size > 0) {
        BSON_APPEND_INT64(command, "batchSize", call->raw_cursor.batch_size);
    }
    /* The server has the time limit from the first command. */
    time_limit_suspend(call);
    const status_t status = run_command_without_concerns(call, command, reply);
    time_limit_resume(call);
    return status;
}

static status_t read_batch(call_t *call, server_cursor_t *cursor)
{
    const arena_t mark = call->arena;
    const char *batch = cursor->command ? "cursor.firstBatch" : "cursor.nextBatch";
    const bson_t *reply;
    const status_t status = cursor->command ? open_on_server(call, cursor->command, &reply)
                                            : get_more(call, cursor, &reply);
    bson_destroy(cursor->command);
    bson_destroy(cursor->reply);
    cursor->command = NULL;
    cursor->reply = status ? NULL : bson_copy(reply);
    cursor->id = doc_int(cursor->reply, "cursor.id");
    cursor->batch = iter_children_at(cursor->reply, batch);
    arena_rewind(&call->arena, &mark);
    return status;
}

status_t server_cursor_next(call_t *call, server_cursor_t *cursor, const bson_t **doc)
{
    *doc = NULL;
    TRY(time_limit_check(call));
    if (cursor->driver) {
        return next_of_driver(call, cursor->driver, doc);
    }
    while (cursor->command || !iter_next_doc(&cursor->batch, &cursor->current)) {
        if (!cursor->command && cursor->id == 0) {
            return STATUS_OK;
        }
        TRY(read_batch(call, cursor));
    }
    *doc = &cursor->current;
    return STATUS_OK;
}

bool server_cursor_is_open(const server_cursor_t *cursor)
{
    return (cursor->driver ? mongoc_cursor_get_id(cursor->driver) : cursor->id) != 0;
}

mongoc_cursor_t *server_cursor_driver(const server_cursor_t *cursor)
{
    return cursor ? cursor->driver : NULL;
}

mongoc_cursor_t *server_cursor_release(server_cursor_t *cursor)
{
    mongoc_cursor_t *driver = cursor->driver;
    free(cursor);
    return driver;
}

void server_cursor_destroy(server_cursor_t *cursor)
{
    if (!cursor) {
        return;
    }
    if (cursor->id != 0 && cursor->call->target.client) {
        /* The call's arena may be in the midst of a rewind. */
        call_t closing;
        call_start_nested(&closing, cursor->call, &cursor->call->target, CALL_READ);
        server_kill_cursor(&closing, collection_of(cursor), cursor->id);
        call_finish(&closing);
    }
    mongoc_cursor_destroy(cursor->driver);
    bson_destroy(cursor->command);
    bson_destroy(cursor->reply);
    free(cursor);
}

/* If this fails, the server times the cursor out. The driver does not tell which mongos it chose
 * for a command, so each is asked. */
void server_kill_cursor(call_t *call, const char *collection, int64_t id)
{
    const bson_t *command = DOC(&call->arena, "killCursors", BCON_UTF8(collection), "cursors", "[",
                                BCON_INT64(id), "]");
    const bson_t *chosen = call->server_id;
    size_t count = 0;
    mongoc_server_description_t **servers =
        mongoc_client_get_server_descriptions(call->target.client, &count);
    bool has_asked = false;
    for (size_t i = 0; !chosen && !call_in_transaction(call) && i < count; i++) {
        if (strcmp(mongoc_server_description_type(servers[i]), "Mongos") == 0) {
            call->server_id =
                DOC(&call->arena, "serverId", BCON_INT64(mongoc_server_description_id(servers[i])));
            status_ignore(run_command_without_concerns(call, command, NULL));
            has_asked = true;
        }
    }
    mongoc_server_descriptions_destroy_all(servers, count);
    call->server_id = chosen;
    status_ignore(has_asked ? STATUS_OK : run_command_without_concerns(call, command, NULL));
}
