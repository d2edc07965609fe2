#include "serve/cursors.h"

#include "layout/layout.h"
#include "serve/held.h"
#include "serve/replies.h"

#define STABLE_API_FIELDS "apiVersion", "apiStrict", "apiDeprecationErrors"

typedef struct {
    held_t held;
    int64_t id;
    char *database;
    char *collection;
    session_id_t session;
    uint32_t server_id;
    routing_t *routing;
} cursor_t;

static const char *key_of(arena_t *arena, int64_t id)
{
    return arena_printf(arena, "%" PRId64, id);
}

/* ---- One command ---- */

/* The library sends commands of its own making, which need not be in the stable API. A session
 * carries the time that a read is to wait for, since that must reach each of them. */
static const bson_t *command_for(const exchange_t *exchange, bool in_transaction)
{
    arena_t *arena = exchange->arena;
    const bson_t *body = exchange->request->body;
    if (in_transaction && doc_has_any(body, NAMES("readConcern", STABLE_API_FIELDS))) {
        return doc_except(arena, body, NAMES("readConcern", STABLE_API_FIELDS));
    }
    if (!doc_has_any(body, NAMES("readConcern", STABLE_API_FIELDS)) || !upstream_routes(exchange)) {
        return body;
    }
    bson_t *command = doc_except(arena, body, NAMES("readConcern", STABLE_API_FIELDS));
    const bson_t *concern =
        doc_except(arena, doc_child(arena, body, "readConcern"), NAMES("afterClusterTime"));
    if (!bson_empty(concern)) {
        BSON_APPEND_DOCUMENT(command, "readConcern", concern);
    }
    return command;
}

/* The library changes a layout's record by retryable writes, which the driver would number in the
 * client's session as if that were its own. */
static bool may_use_session(const exchange_t *exchange)
{
    return name_in(doc_first_key(exchange->request->body),
                   NAMES("find", "aggregate", "count", "distinct", "getMore", "killCursors",
                         "listIndexes", "listCollections")) ||
           !upstream_routes(exchange);
}

/* The library may answer by several commands, and each would choose a snapshot of its own. */
static const bson_t *run_at_one_snapshot(const exchange_t *exchange, link_t *link,
                                         const bson_t *command)
{
    arena_t *arena = exchange->arena;
    const bson_t *concern = doc_child(arena, command, "readConcern");
    bson_value_t time = doc_value(concern, "atClusterTime");
    if (time.value_type == BSON_TYPE_EOD) {
        const bson_t *probe = link_run(link, exchange,
                                       DOC(arena, "find", LAYOUTS_COLLECTION, "filter", "{", "_id",
                                           "", "}", "readConcern", BCON_DOCUMENT(concern)));
        time = doc_value(probe, "cursor.atClusterTime");
        if (time.value_type != BSON_TYPE_TIMESTAMP) {
            return doc_flag(probe, "ok") ? link_run(link, exchange, command) : probe;
        }
        /* A causal session would add an afterClusterTime, which the snapshot already meets. */
        const bson_t *failure = link_rejoin_session(arena, link, &exchange->session);
        if (failure) {
            return failure;
        }
        bson_t *fixed = doc_except(arena, command, NAMES("readConcern"));
        bson_t *at_time = doc_only(arena, concern, NAMES("level"));
        BSON_APPEND_VALUE(at_time, "atClusterTime", &time);
        BSON_APPEND_DOCUMENT(fixed, "readConcern", at_time);
        command = fixed;
    }
    const bson_t *reply = link_run(link, exchange, command);
    if (!doc_has(reply, "values") || doc_has(reply, "atClusterTime")) {
        return reply;
    }
    bson_t *timed = doc_except(arena, reply, NAMES("atClusterTime"));
    BSON_APPEND_VALUE(timed, "atClusterTime", &time);
    return timed;
}

static bool reads_snapshot(const bson_t *command)
{
    const char *level = doc_string(command, "readConcern.level");
    return level && strcmp(level, "snapshot") == 0 &&
           name_in(doc_first_key(command), NAMES("find", "aggregate", "distinct"));
}

/* `server_id` is 0 where the server is yet to be chosen. */
static const bson_t *run_in_session(const exchange_t *exchange, link_t *of_transaction,
                                    uint32_t *server_id)
{
    if (of_transaction) {
        return link_run(of_transaction, exchange, command_for(exchange, true));
    }
    const bson_t *command = command_for(exchange, false);
    const bson_t *waits = command == exchange->request->body ? NULL : exchange->request->body;
    link_t link = link_open();
    link.server_id = *server_id;
    const bson_t *reply = may_use_session(exchange)
                              ? link_join_session(exchange->arena, &link, &exchange->session,
                                                  doc_value(waits, "readConcern.afterClusterTime"))
                              : NULL;
    if (!reply && link.server_id == 0) {
        reply = link_choose_server(&link, exchange);
    }
    *server_id = link.server_id;
    if (!reply) {
        reply = waits && reads_snapshot(command) ? run_at_one_snapshot(exchange, &link, command)
                                                 : link_run(&link, exchange, command);
    }
    link_close(&link);
    return reply;
}

/* Runs a getMore or a killCursors as the cursor was opened, whatever connection it has come on. */
static const bson_t *run_on_cursor(const exchange_t *exchange, link_t *link, cursor_t *cursor,
                                   const bson_t *command)
{
    request_t request = *exchange->request;
    request.body = command;
    exchange_t as_opened = *exchange;
    as_opened.request = &request;
    as_opened.routing = cursor->routing;
    if (!doc_has(request.envelope, "lsid") || doc_has(command, "killCursors")) {
        as_opened.session = cursor->session;
    }
    return run_in_session(&as_opened, link, &cursor->server_id);
}

/* ---- The table ---- */

static void free_cursor(cursor_t *cursor)
{
    routing_release(cursor->routing);
    bson_free(cursor->database);
    bson_free(cursor->collection);
    bson_free(cursor);
}

static const bson_t *kill_command(arena_t *arena, const cursor_t *cursor)
{
    return DOC(arena, "killCursors", BCON_UTF8(cursor->collection), "cursors", "[",
               BCON_INT64(cursor->id), "]");
}

static void close_cursor(held_t *held)
{
    cursor_t *cursor = (cursor_t *)held;
    arena_t arena = {0};
    const request_t request = {.database = cursor->database};
    (void)run_on_cursor(&(exchange_t){.arena = &arena, .request = &request}, NULL, cursor,
                        kill_command(&arena, cursor));
    arena_free(&arena);
    free_cursor(cursor);
}

static const bson_t *open_any(const exchange_t *exchange, link_t *link)
{
    uint32_t server_id = 0;
    const bson_t *reply = run_in_session(exchange, link, &server_id);
    const int64_t id = doc_int(reply, "cursor.id");
    const char *namespace = id != 0 ? doc_string(reply, "cursor.ns") : NULL;
    const char *dot = namespace ? strchr(namespace, '.') : NULL;
    if (!dot) {
        return reply;
    }
    cursor_t *cursor = bson_malloc(sizeof *cursor);
    *cursor =
        (cursor_t){.held = {.kind = HELD_CURSOR,
                            .close = close_cursor,
                            .never_expires = doc_flag(exchange->request->body, "noCursorTimeout")},
                   .id = id,
                   .database = bson_strndup(namespace, (size_t)(dot - namespace)),
                   .collection = bson_strdup(dot + 1),
                   .session = exchange->session,
                   .server_id = server_id,
                   .routing = routing_retain(exchange->routing)};
    /* Only now is it known that a cursor stays open, and a read that needs none is never refused.
     */
    const bson_t *refusal = held_check_room(exchange, HELD_CURSOR);
    if (refusal || !held_add(&cursor->held, key_of(exchange->arena, id), exchange->peer)) {
        close_cursor(&cursor->held);
        return refusal ? refusal
                       : reply_error(exchange->arena, CODE_INTERNAL_ERROR,
                                     "two cursors got one id; read again");
    }
    held_put_back(&cursor->held);
    return reply;
}

static const bson_t *get_more(const exchange_t *exchange, link_t *link)
{
    const bson_t *body = exchange->request->body;
    cursor_t *cursor =
        (cursor_t *)held_take(HELD_CURSOR, key_of(exchange->arena, doc_int(body, "getMore")));
    if (!cursor) {
        return open_any(exchange, link);
    }
    const bson_t *reply = run_on_cursor(exchange, link, cursor, body);
    const bool has_ended = doc_flag(reply, "ok") ? doc_int(reply, "cursor.id") == 0
                                                 : doc_int(reply, "code") == CODE_CURSOR_NOT_FOUND;
    if (has_ended) {
        held_remove(&cursor->held);
        free_cursor(cursor);
    } else {
        held_put_back(&cursor->held);
    }
    /* A driver resumes a change stream only after its own network errors, or on this label. */
    return reply_is_unreachable(reply) || doc_int(reply, "code") == CODE_NO_SERVER_FITS
               ? reply_with_label(exchange->arena, reply, "ResumableChangeStreamError")
               : reply;
}

/* Each cursor may be on another server. */
static const bson_t *kill_cursors(const exchange_t *exchange, link_t *link)
{
    arena_t *arena = exchange->arena;
    list_t killed = list_new(arena);
    list_t not_found = list_new(arena);
    DOC_EACH (id, doc_child(arena, exchange->request->body, "cursors")) {
        cursor_t *cursor =
            (cursor_t *)held_take(HELD_CURSOR, key_of(arena, bson_iter_as_int64(&id)));
        bool is_killed = false;
        if (cursor) {
            held_remove(&cursor->held);
            is_killed = doc_has(run_on_cursor(exchange, link, cursor, kill_command(arena, cursor)),
                                "cursorsKilled.0");
            free_cursor(cursor);
        }
        list_add_iter(is_killed ? &killed : &not_found, &id);
    }
    return DOC(arena, "cursorsKilled", BCON_ARRAY(killed.doc), "cursorsNotFound",
               BCON_ARRAY(not_found.doc), "cursorsAlive", "[", "]", "cursorsUnknown", "[", "]",
               "ok", BCON_DOUBLE(1));
}

const bson_t *cursors_run(const exchange_t *exchange, link_t *link)
{
    const request_t *request = exchange->request;
    if (strcmp(request->name, "getMore") == 0) {
        return get_more(exchange, link);
    }
    if (strcmp(request->name, "killCursors") == 0 && doc_has(request->body, "cursors.0")) {
        return kill_cursors(exchange, link);
    }
    return open_any(exchange, link);
}
