#include "api/command_cursor.h"

#include "api/cursor.h"
#include "api/open_cursors.h"
#include "api/preload_support.h"
#include "server/call_options.h"
#include "server/commands.h"

#include <xxhash.h>

enum {
    DEFAULT_FIRST_BATCH_DOCUMENTS = 101,
    MAX_BATCH_BYTES = 16 << 20,
    /* A batch is copied several times on its way out, so one of no stated size is kept smaller. */
    MAX_UNSIZED_BATCH_BYTES = 3 << 20
};

/* ---- The library's own cursors ---- */

/* Lends the cursor the client and the session of the command that reads it. */
static void lend_client_and_session(const call_t *call, appshard_cursor_t *cursor)
{
    call_t *own = &cursor->call;
    own->target.client = call->target.client;
    if (!own->session != !call->session ||
        (own->session && !bson_equal(own->session, call->session))) {
        own->session = arena_copy(&own->call_arena, call->session);
    }
    own->in_callers_transaction = call->in_callers_transaction;
}

/* A full batch looks one document ahead, to tell whether it is the last, only where that costs the
 * server nothing. An empty one does so too, since the read must fail now if it is wrong. */
static void fill_batch(appshard_cursor_t *cursor, int64_t size, list_t *batch)
{
    const uint32_t most_bytes = size == INT64_MAX ? MAX_UNSIZED_BATCH_BYTES : MAX_BATCH_BYTES;
    const bson_t *doc;
    while ((batch->count < size || size == 0 || stream_has_read_all(cursor->stream)) &&
           appshard_cursor_next(cursor, &doc)) {
        if (batch->count == size || (batch->count > 0 && batch->doc->len + doc->len > most_bytes)) {
            cursor_put_back(cursor, &(docs_t){&doc, 1, 1});
            return;
        }
        list_add(batch, doc);
    }
}

/* Takes over the cursor, and keeps it for the next command unless it has ended. */
static status_t answer_with_batch(call_t *call, appshard_cursor_t *cursor, const char *batch_name,
                                  int64_t size, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    lend_client_and_session(call, cursor);
    list_t batch = list_new(arena);
    fill_batch(cursor, size, &batch);
    call_note_times(call, cursor->call.times.fields, false);
    const status_t failure = cursor->status;
    const status_t status =
        failure ? status_from_error(call, &failure->error, failure->reply) : STATUS_OK;
    const bool goes_on = cursor->state == CURSOR_OPEN && !doc_flag(cursor->op.opts, "singleBatch");
    const char *name = call->target.name[0] ? call->target.name : "$cmd.aggregate";
    bson_t *answer =
        DOC(arena, BCON_UTF8(batch_name), BCON_ARRAY(batch.doc), "id",
            BCON_INT64(goes_on ? cursor->raw_id : 0), "ns", BCON_UTF8(call_namespace(call, name)));
    if (cursor->call.raw_cursor.snapshot_time.value_type == BSON_TYPE_TIMESTAMP) {
        BSON_APPEND_VALUE(answer, "atClusterTime", &cursor->call.raw_cursor.snapshot_time);
    }
    *reply = DOC(arena, "cursor", BCON_DOCUMENT(answer), "ok", BCON_DOUBLE(1));
    if (goes_on) {
        open_cursors_put(cursor->raw_id, (open_cursor_t){.cursor = cursor});
    } else {
        /* The command counts the failure. */
        cursor->status = STATUS_OK;
        appshard_cursor_destroy(cursor);
    }
    return status;
}

status_t command_open_cursor(call_t *call, const operation_t *op, const bson_t **reply)
{
    appshard_cursor_t *cursor = cursor_for_read(&call->target, call->concerns, op);
    call_t *own = &cursor->call;
    bson_oid_t unique;
    bson_oid_init(&unique, NULL);
    cursor->raw_id = (int64_t)(XXH3_64bits(unique.bytes, sizeof unique.bytes) >> 1U | 1U);
    own->raw_cursor.is_on = true;
    own->server_id = arena_copy(&own->call_arena, call->server_id);
    own->times.fields = arena_doc(&own->call_arena);
    const char *path = op->kind == OP_FIND ? "batchSize" : "cursor.batchSize";
    const bool has_size =
        doc_has(op->opts, path) && doc_value(op->opts, path).value_type != BSON_TYPE_NULL;
    const int64_t size =
        has_size ? BSON_MAX(doc_int(op->opts, path), 0) : DEFAULT_FIRST_BATCH_DOCUMENTS;
    return answer_with_batch(call, cursor, "firstBatch", size, reply);
}

appshard_cursor_t *appshard_preload_resume_cursor(mongoc_client_t *client, bson_t *reply,
                                                  const bson_t *opts)
{
    const int64_t id = doc_int(reply, "cursor.id");
    const open_cursor_t open = id != 0 ? open_cursors_take(id) : (open_cursor_t){0};
    appshard_cursor_t *cursor = open.cursor;
    if (!cursor) {
        if (open.collection) {
            open_cursors_put(id, open);
        }
        return NULL;
    }
    arena_t arena = {0};
    docs_t first_batch = {0};
    docs_add_array(
        &arena, &first_batch,
        doc_child(&arena, reply,
                  doc_has(reply, "cursor.firstBatch") ? "cursor.firstBatch" : "cursor.nextBatch"));
    cursor_put_back(cursor, &first_batch);
    cursor->call.target.client = client;
    cursor->call.raw_cursor.batch_size = doc_int(opts, "batchSize");
    cursor->status = call_take_options(&cursor->call, doc_only(&arena, opts, NAMES("sessionId")));
    arena_free(&arena);
    /* The driver's function takes the reply over too. */
    bson_destroy(reply);
    return cursor;
}

appshard_cursor_t *appshard_cursor_new_from_command_reply_with_opts(mongoc_client_t *client,
                                                                    bson_t *reply,
                                                                    const bson_t *opts)
{
    appshard_cursor_t *cursor = appshard_preload_resume_cursor(client, reply, opts);
    return cursor ? cursor
                  : appshard_cursor_wrap(
                        mongoc_cursor_new_from_command_reply_with_opts(client, reply, opts));
}

/* ---- The server's cursors ---- */

const bson_t *command_track_cursor(call_t *call, const bson_t *reply, const char *physical)
{
    arena_t *arena = &call->arena;
    if (!doc_has(reply, "cursor") || !call->target.state) {
        return reply;
    }
    const int64_t id = doc_int(reply, "cursor.id");
    if (id != 0) {
        open_cursors_put(id, (open_cursor_t){.collection = bson_strdup(physical)});
        return reply;
    }
    bson_t *cursor = doc_except(arena, doc_child(arena, reply, "cursor"), NAMES("ns"));
    BSON_APPEND_UTF8(cursor, "ns", call_namespace(call, call->target.name));
    bson_t *renamed = DOC(arena, "cursor", BCON_DOCUMENT(cursor));
    doc_append_except(renamed, reply, NAMES("cursor"));
    return renamed;
}

/* ---- Either kind ---- */

/* A getMore that is not well formed goes to the server, so that the caller gets the server's error.
 */
static bool is_usual_get_more(arena_t *arena, const bson_t *command)
{
    bson_iter_t size;
    return doc_value(command, "getMore").value_type == BSON_TYPE_INT64 &&
           bson_empty(
               doc_except(arena, command,
                          NAMES("getMore", "collection", "batchSize", "comment", "readConcern"))) &&
           (!doc_find(command, "batchSize", &size) ||
            (BSON_ITER_HOLDS_NUMBER(&size) && bson_iter_as_int64(&size) >= 0));
}

status_t command_get_more(call_t *call, const bson_t *command, const bson_t **reply)
{
    const int64_t id = doc_int(command, "getMore");
    const open_cursor_t open = open_cursors_take(id);
    if (open.cursor && is_usual_get_more(&call->arena, command)) {
        const int64_t size = doc_int(command, "batchSize");
        open.cursor->call.raw_cursor.batch_size = size;
        return answer_with_batch(call, open.cursor, "nextBatch", size > 0 ? size : INT64_MAX,
                                 reply);
    }
    bson_t *get_more = doc_except(&call->arena, command, NAMES("collection"));
    BSON_APPEND_UTF8(get_more, "collection", open.collection ? open.collection : call->target.name);
    const status_t status = run_command_without_concerns(call, get_more, reply);
    /* The server may have kept its cursor after a failure, so the caller can still read or kill it.
     */
    if (open.cursor || (status && open.collection)) {
        open_cursors_put(id, open);
        return status;
    }
    bson_free(open.collection);
    TRY(status);
    *reply = command_track_cursor(call, *reply, doc_string(get_more, "collection"));
    return STATUS_OK;
}

static const bson_t *combine_kill_replies(arena_t *arena, const docs_t *replies)
{
    static const char *const LISTS[] = {"cursorsKilled", "cursorsNotFound", "cursorsAlive",
                                        "cursorsUnknown"};
    bson_t *reply = arena_doc(arena);
    for (size_t i = 0; i < COUNT_OF(LISTS); i++) {
        BSON_APPEND_ARRAY(reply, LISTS[i], docs_concatenate(arena, replies, LISTS[i]));
    }
    BSON_APPEND_DOUBLE(reply, "ok", 1);
    return reply;
}

/* The cursors may be on different physical collections, so each gets a command of its own. */
status_t command_kill_cursors(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const bson_t *ids = doc_child(arena, command, "cursors");
    if (doc_is_empty(ids)) {
        return run_command_without_concerns(call, command, reply);
    }
    docs_t replies = {0};
    DOC_EACH (id, ids) {
        const open_cursor_t open = open_cursors_take(bson_iter_as_int64(&id));
        const bson_t *one_reply = DOC(arena, "cursorsKilled", "[", BCON_ITER(&id), "]");
        if (open.cursor) {
            lend_client_and_session(call, open.cursor);
            appshard_cursor_destroy(open.cursor);
        } else {
            bson_t *kill_one = DOC(arena, "killCursors",
                                   BCON_UTF8(open.collection ? open.collection : call->target.name),
                                   "cursors", "[", BCON_ITER(&id), "]");
            bson_free(open.collection);
            doc_append_except(kill_one, command, NAMES("killCursors", "cursors"));
            TRY(run_command_without_concerns(call, kill_one, &one_reply));
        }
        VEC_PUSH(arena, replies, one_reply);
    }
    *reply = combine_kill_replies(arena, &replies);
    return STATUS_OK;
}
