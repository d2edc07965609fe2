/* Makes cursors, and steps through their documents. A read is planned at the first step.
 *
 * If the layout changes under an open cursor, the cursor reads again from the start, and leaves out
 * what it has already given. read/replay.h tells which documents those are. */
#include "api/cursor.h"

#include "api/call_end.h"
#include "api/preload_support.h"
#include "base/path.h"
#include "plan/cover.h"
#include "server/call_options.h"
#include "server/handles.h"
#include "server/time_limit.h"

/* ---- Making and destroying ---- */

appshard_cursor_t *appshard_cursor_wrap(mongoc_cursor_t *cursor)
{
    if (!cursor) {
        return NULL;
    }
    appshard_cursor_t *wrapper = bson_malloc0(sizeof *wrapper);
    wrapper->driver = cursor;
    return wrapper;
}

appshard_cursor_t *cursor_for_read(const target_t *target, concerns_t concerns,
                                   const operation_t *op)
{
    appshard_cursor_t *cursor = bson_malloc0(sizeof *cursor);
    target_retain(target);
    call_start(&cursor->call, target, CALL_READ, concerns);
    /* A pipeline or a command may write, but a find cannot. */
    const bool may_write = op->body != NULL;
    call_detach(&cursor->call, may_write);
    arena_t *arena = &cursor->call.call_arena;
    cursor->op = (operation_t){
        .kind = op->kind,
        .filter = op->filter ? arena_copy(arena, op->filter) : arena_doc(arena),
        .body = arena_copy(arena, op->body),
        .opts = arena_copy(arena, op->opts),
    };
    return cursor;
}

appshard_cursor_t *cursor_for_command(const target_t *target, concerns_t concerns,
                                      const bson_t *command, command_runner_t run)
{
    const operation_t op = {.body = command};
    appshard_cursor_t *cursor = cursor_for_read(target, concerns, &op);
    cursor->run_command = run;
    return cursor;
}

appshard_cursor_t *cursor_failed(const bson_error_t *error, const bson_t *reply)
{
    appshard_cursor_t *cursor = bson_malloc0(sizeof *cursor);
    cursor->status = status_from_error(&cursor->call, error, reply);
    cursor->state = CURSOR_DONE;
    return cursor;
}

appshard_cursor_t *appshard_cursor_clone(const appshard_cursor_t *cursor)
{
    if (cursor->driver) {
        return appshard_cursor_wrap(mongoc_cursor_clone(cursor->driver));
    }
    const call_t *call = &cursor->call;
    /* A cursor from cursor_failed() has no operation that the clone could run again. */
    if (!call->target.router) {
        return cursor_failed(&cursor->status->error, cursor->status->reply);
    }
    appshard_cursor_t *clone = cursor_for_read(&call->target, call->concerns, &cursor->op);
    clone->run_command = cursor->run_command;
    return clone;
}

void appshard_cursor_destroy(appshard_cursor_t *cursor)
{
    if (!cursor) {
        return;
    }
    const target_t target = cursor->call.target;
    mongoc_cursor_destroy(cursor->driver);
    arena_free(&cursor->held_arena);
    call_end(&cursor->call, cursor->status);
    target_release(&target);
    bson_free(cursor);
}

mongoc_cursor_t *appshard_preload_unwrap_cursor(appshard_cursor_t *cursor)
{
    mongoc_cursor_t *driver = cursor->driver;
    if (driver) {
        bson_free(cursor);
    }
    return driver;
}

appshard_cursor_t *appshard_preload_failed_cursor(const bson_error_t *error, const bson_t *reply)
{
    return cursor_failed(error, reply);
}

/* ---- Opening the read ---- */

/* The driver rejects some arguments of a find as it makes the cursor, before any I/O. To give the
 * same errors, this makes such a cursor once and never reads it. */
static status_t check_arguments(appshard_cursor_t *cursor)
{
    if (cursor->state != CURSOR_NEW || cursor->op.kind != OP_FIND || cursor->run_command ||
        cursor->raw_id != 0) {
        return STATUS_OK;
    }
    cursor->state = CURSOR_CHECKED;
    call_t *call = &cursor->call;
    bson_error_t error;
    if (!operation_check_depth(&cursor->op, MAX_DEPTH_FOR_DRIVER, &error)) {
        return status_from_error(call, &error, NULL);
    }
    const arena_t mark = call->arena;
    mongoc_cursor_t *probe = mongoc_collection_find_with_opts(
        driver_collection(call, call->target.name), cursor->op.filter, cursor->op.opts, NULL);
    const bool is_rejected = mongoc_cursor_error(probe, &error);
    mongoc_cursor_destroy(probe);
    arena_rewind(&call->arena, &mark);
    if (is_rejected) {
        return status_from_error(call, &error, NULL);
    }
    return STATUS_OK;
}

static status_t open_stream(appshard_cursor_t *cursor)
{
    call_t *call = &cursor->call;
    read_t *read = &cursor->read;
    *read = (read_t){0};
    operation_t op = cursor->op;

    TRY(call_take_options(call, op.opts));
    if (call->session || call->server_id || op.kind == OP_AGGREGATE) {
        op.opts = options_for_server(&call->arena, op.opts);
    }
    stream_t *stream;
    const status_t prepared = read_open(call, &op, read, &stream);
    /* A single find shows the driver the caller's arguments as they are, so it needs no check. In
     * any other case the driver's error comes before the library's. */
    if (prepared || read->request.strategy != READ_FIND) {
        TRY(check_arguments(cursor));
    }
    TRY(prepared);
    cursor->stream = stream;
    return STATUS_OK;
}

/* ---- Stepping. Each function sets `doc` only if it has a document. ---- */

static status_t next_from_stream(appshard_cursor_t *cursor, const bson_t **doc)
{
    if (!cursor->stream) {
        TRY(open_stream(cursor));
    }
    return stream_next(cursor->stream, doc);
}

static status_t cannot_resume(call_t *call)
{
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "%s was resharded or purged while the cursor was open; read again",
                          call_namespace(call, call->target.name));
}

/* Succeeds if a change of the layout caused the failure, and the cursor may read from the start. */
static status_t restart_read(appshard_cursor_t *cursor, status_t failure)
{
    call_t *call = &cursor->call;
    TRY(read_restart_after(call, &cursor->retry, failure, &cursor->read));
    if (cursor->stream) {
        stream_close(cursor->stream);
        cursor->stream = NULL;
    }
    if (!replay_begin_reread(&call->call_arena, &cursor->replay)) {
        return cannot_resume(call);
    }
    return STATUS_OK;
}

/* Whether the stage gives at most one document for each that it takes, with the same id or none. */
static bool keeps_documents_apart(arena_t *arena, const bson_t *stage)
{
    const char *name = doc_first_key(stage);
    if (name_in(name, NAMES("$project", "$set", "$addFields"))) {
        DOC_EACH (field, doc_child(arena, stage, name)) {
            const bool is_choice = strcmp(name, "$project") == 0 && iter_is(&field, "_id") &&
                                   (BSON_ITER_HOLDS_NUMBER(&field) || BSON_ITER_HOLDS_BOOL(&field));
            if (path_within(bson_iter_key(&field), "_id") && !is_choice) {
                return false;
            }
        }
        return true;
    }
    return name_in(name, NAMES("$match", "$unset"));
}

static bool order_matters(arena_t *arena, const operation_t *op)
{
    if (op->kind == OP_FIND) {
        return doc_has(op->opts, "sort") || doc_int(op->opts, "skip") > 0 ||
               filter_is_near(op->filter) || filter_is_random(op->filter);
    }
    DOC_EACH (stage, op->body) {
        if (!keeps_documents_apart(arena, iter_doc(arena, &stage))) {
            return true;
        }
    }
    return filter_is_random(op->body);
}

/* Notes a document of the stream, and tells whether the caller has had it from an earlier read. */
static replay_verdict_t admit_document(appshard_cursor_t *cursor, const bson_t *doc)
{
    replay_t *replay = &cursor->replay;
    /* A result that is all in the client cannot fail midway, so nothing need be remembered. */
    if (replay->given_before_restart == 0 && stream_has_read_all(cursor->stream)) {
        return REPLAY_NEW;
    }
    if (replay->count == 0) {
        replay->in_order = order_matters(&cursor->call.call_arena, &cursor->op);
    }
    return replay_admit(&cursor->call.call_arena, replay, doc);
}

/* A second read may come in another order, and the two together could then pass the limit. So after
 * a restart the cursor applies the limit itself. */
static bool replay_has_reached_limit(const appshard_cursor_t *cursor)
{
    const replay_t *replay = &cursor->replay;
    return replay->given_before_restart > 0 && replay->count == doc_int(cursor->op.opts, "limit");
}

/* At the cursor's end, this fails unless its reads add up to one answer. They always do if the
 * caller had reached the limit before the last restart. */
static status_t check_replay_is_whole(appshard_cursor_t *cursor)
{
    const replay_t *replay = &cursor->replay;
    const bool gave_more_after_restart = replay->count > (int64_t)replay->given_before_restart;
    if (!gave_more_after_restart && replay->count == doc_int(cursor->op.opts, "limit")) {
        return STATUS_OK;
    }
    if (!replay_is_whole(replay)) {
        return cannot_resume(&cursor->call);
    }
    return STATUS_OK;
}

static status_t next_of_read(appshard_cursor_t *cursor, const bson_t **doc)
{
    while (!replay_has_reached_limit(cursor)) {
        const bson_t *candidate = NULL;
        const status_t status = next_from_stream(cursor, &candidate);
        if (status) {
            TRY(restart_read(cursor, status));
            continue;
        }
        if (!candidate) {
            break;
        }
        switch (admit_document(cursor, candidate)) {
        case REPLAY_NEW:
            *doc = candidate;
            retry_note_progress(&cursor->call);
            return STATUS_OK;
        case REPLAY_DIFFERS:
            return cannot_resume(&cursor->call);
        case REPLAY_GIVEN:
            break;
        }
    }
    return check_replay_is_whole(cursor);
}

static status_t next_of_command(appshard_cursor_t *cursor, const bson_t **doc)
{
    const bool has_given_reply = cursor->state == CURSOR_OPEN;
    return has_given_reply ? STATUS_OK : cursor->run_command(&cursor->call, cursor->op.body, doc);
}

/* As on the server, only the cursor's own work counts against its `maxTimeMS`. */
static status_t next_within_time_limit(appshard_cursor_t *cursor, const bson_t **doc)
{
    call_t *call = &cursor->call;
    if (cursor->state == CURSOR_OPEN) {
        time_limit_unpause(call);
    } else {
        time_limit_start(call, cursor->op.opts);
    }
    const status_t status = next_of_read(cursor, doc);
    time_limit_pause(call);
    /* The cursor's id is 0 from here on, so the program may end its session. A find that is still
     * open must be closed before that. */
    if (!*doc && cursor->stream && stream_sends_many_finds(cursor->stream)) {
        stream_close(cursor->stream);
    }
    if (status) {
        return status_or_timeout(call, status);
    }
    return STATUS_OK;
}

static status_t next_document(appshard_cursor_t *cursor, const bson_t **doc)
{
    if (cursor->state == CURSOR_DONE) {
        return status_as_driver(&cursor->call, MONGOC_ERROR_CURSOR,
                                MONGOC_ERROR_CURSOR_INVALID_CURSOR,
                                "Cannot advance a completed or failed cursor.");
    }
    if (cursor->run_command) {
        return next_of_command(cursor, doc);
    }
    return next_within_time_limit(cursor, doc);
}

bool appshard_cursor_next(appshard_cursor_t *cursor, const bson_t **document)
{
    if (cursor->driver) {
        return mongoc_cursor_next(cursor->driver, document);
    }
    cursor->current = NULL;
    if (cursor->held_given < cursor->held.count) {
        cursor->current = cursor->held.items[cursor->held_given++];
    } else if (!cursor->status) {
        cursor->status = next_document(cursor, &cursor->current);
        cursor->state = cursor->current ? CURSOR_OPEN : CURSOR_DONE;
    }
    *document = cursor->current;
    return cursor->current != NULL;
}

void cursor_put_back(appshard_cursor_t *cursor, const docs_t *docs)
{
    arena_t arena = {0};
    docs_t held = {0};
    VEC_EACH (i, *docs) {
        VEC_PUSH(&arena, held, arena_copy(&arena, docs->items[i]));
    }
    for (size_t i = cursor->held_given; i < cursor->held.count; i++) {
        VEC_PUSH(&arena, held, arena_copy(&arena, cursor->held.items[i]));
    }
    arena_free(&cursor->held_arena);
    cursor->held_arena = arena;
    cursor->held = held;
    cursor->held_given = 0;
    cursor->current = NULL;
}

const bson_t *appshard_cursor_current(const appshard_cursor_t *cursor)
{
    return cursor->driver ? mongoc_cursor_current(cursor->driver) : cursor->current;
}

/* ---- Errors ---- */

/* The driver's cursor shows wrong arguments before its first step, so this one must too. */
static status_t checked_status(appshard_cursor_t *cursor)
{
    if (!cursor->status) {
        cursor->status = check_arguments(cursor);
    }
    return cursor->status;
}

bool appshard_cursor_more(appshard_cursor_t *cursor)
{
    if (cursor->driver) {
        return mongoc_cursor_more(cursor->driver);
    }
    const status_t status = checked_status(cursor);
    return !status && cursor->state != CURSOR_DONE;
}

/* As in the driver, a failed cursor always has a reply, though it may be empty. */
static const bson_t *error_reply(status_t status)
{
    static const bson_t EMPTY = BSON_INITIALIZER;
    if (!status) {
        return NULL;
    }
    return status->reply ? status->reply : &EMPTY;
}

bool appshard_cursor_error_document(appshard_cursor_t *cursor, bson_error_t *error,
                                    const bson_t **reply)
{
    if (cursor->driver) {
        return mongoc_cursor_error_document(cursor->driver, error, reply);
    }
    const status_t status = checked_status(cursor);
    if (status && error) {
        *error = status->error;
    }
    if (reply) {
        *reply = error_reply(status);
    }
    return status != STATUS_OK;
}

bool appshard_cursor_error(appshard_cursor_t *cursor, bson_error_t *error)
{
    return appshard_cursor_error_document(cursor, error, NULL);
}
