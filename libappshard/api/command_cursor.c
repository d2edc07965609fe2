/* Sends getMore and killCursors to the physical collection that each cursor is on. */
#include "api/command_cursor.h"

#include "api/open_cursors.h"
#include "server/commands.h"

const bson_t *command_track_cursor(call_t *call, const bson_t *reply, const char *physical)
{
    arena_t *arena = &call->arena;
    if (!doc_has(reply, "cursor") || !call->target.state) {
        return reply;
    }
    const int64_t id = doc_int(reply, "cursor.id");
    if (id != 0) {
        open_cursors_put(call->target.state, id, physical);
        return reply;
    }
    bson_t *cursor = doc_except(arena, doc_child(arena, reply, "cursor"), NAMES("ns"));
    BSON_APPEND_UTF8(cursor, "ns", call_namespace(call, call->target.name));
    bson_t *renamed = DOC(arena, "cursor", BCON_DOCUMENT(cursor));
    doc_append_except(renamed, reply, NAMES("cursor"));
    return renamed;
}

/* A cursor that the library does not know is left to the server, under the caller's own name. */
static const char *take_cursor_collection(call_t *call, int64_t id)
{
    const char *physical = open_cursors_take(&call->arena, call->target.state, id);
    return physical ? physical : call->target.name;
}

status_t command_get_more(call_t *call, const bson_t *command, const bson_t **reply)
{
    const int64_t id = doc_int(command, "getMore");
    const char *physical = take_cursor_collection(call, id);
    bson_t *get_more = doc_except(&call->arena, command, NAMES("collection"));
    BSON_APPEND_UTF8(get_more, "collection", physical);
    const status_t status = run_command_without_concerns(call, get_more, reply);
    if (status && strcmp(physical, call->target.name) != 0) {
        /* The server may have kept the cursor, so the caller can still read or kill it. */
        open_cursors_put(call->target.state, id, physical);
    }
    TRY(status);
    *reply = command_track_cursor(call, *reply, physical);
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
        const char *physical = take_cursor_collection(call, bson_iter_as_int64(&id));
        bson_t *kill_one =
            DOC(arena, "killCursors", BCON_UTF8(physical), "cursors", "[", BCON_ITER(&id), "]");
        doc_append_except(kill_one, command, NAMES("killCursors", "cursors"));
        const bson_t *one_reply;
        TRY(run_command_without_concerns(call, kill_one, &one_reply));
        VEC_PUSH(arena, replies, one_reply);
    }
    *reply = combine_kill_replies(arena, &replies);
    return STATUS_OK;
}
