#include "api/cursor.h"

#include "api/collection.h"
#include "api/command.h"
#include "api/preload_support.h"
#include "catalog/restart.h"
#include "plan/cover.h"
#include "read/route.h"
#include "read/subpipeline.h"
#include "server/commands.h"

appshard_cursor_t *appshard_cursor_wrap(mongoc_cursor_t *cursor)
{
    if (!cursor) {
        return NULL;
    }
    appshard_cursor_t *wrapper = bson_malloc0(sizeof *wrapper);
    wrapper->plain = cursor;
    return wrapper;
}

appshard_cursor_t *cursor_for_read(const target_t *target, concerns_t concerns,
                                   const operation_t *op)
{
    appshard_cursor_t *cursor = bson_malloc0(sizeof *cursor);
    call_start(&cursor->call, target, concerns);
    call_detach(&cursor->call, op->body != NULL);
    arena_t *kept = &cursor->call.call_arena;
    cursor->op =
        (operation_t){op->kind, op->filter ? arena_copy(kept, op->filter) : arena_doc(kept),
                      arena_copy(kept, op->body), arena_copy(kept, op->opts)};
    return cursor;
}

appshard_cursor_t *cursor_for_command(const target_t *target, concerns_t concerns,
                                      const bson_t *command)
{
    const operation_t op = {.body = command};
    appshard_cursor_t *cursor = cursor_for_read(target, concerns, &op);
    cursor->is_command = true;
    return cursor;
}

appshard_cursor_t *cursor_failed(const bson_error_t *error, const bson_t *reply)
{
    appshard_cursor_t *cursor = bson_malloc0(sizeof *cursor);
    call_fail(&cursor->call, error, reply);
    cursor->state = CURSOR_DONE;
    return cursor;
}

appshard_cursor_t *appshard_cursor_clone(const appshard_cursor_t *cursor)
{
    if (cursor->plain) {
        return appshard_cursor_wrap(mongoc_cursor_clone(cursor->plain));
    }
    const call_t *call = &cursor->call;
    if (!call->target.router) {
        return cursor_failed(&call->failure.error, call->failure.reply);
    }
    appshard_cursor_t *clone = cursor_for_read(&call->target, call->concerns, &cursor->op);
    clone->is_command = cursor->is_command;
    return clone;
}

void appshard_cursor_destroy(appshard_cursor_t *cursor)
{
    if (cursor) {
        mongoc_cursor_destroy(cursor->plain);
        call_finish(&cursor->call);
        bson_free(cursor);
    }
}

/* The driver finds some faults as it makes a cursor, before any I/O. */
static bool check_arguments(appshard_cursor_t *cursor)
{
    call_t *call = &cursor->call;
    if (cursor->state == CURSOR_NEW && cursor->op.kind == OP_FIND && !cursor->is_command) {
        const arena_t mark = call->arena;
        mongoc_cursor_t *probe = mongoc_collection_find_with_opts(
            driver_collection(call, call->target.name), cursor->op.filter, cursor->op.opts, NULL);
        bson_error_t error;
        if (mongoc_cursor_error(probe, &error)) {
            call_fail(call, &error, NULL);
        }
        mongoc_cursor_destroy(probe);
        arena_rewind(&call->arena, &mark);
        cursor->state = CURSOR_CHECKED;
    }
    return !call_failed(call);
}

static bool open_read(appshard_cursor_t *cursor)
{
    call_t *call = &cursor->call;
    operation_t op = cursor->op;
    read_request_t request;
    if (!call_take_options(call, op.opts)) {
        return false;
    }
    if (op.kind == OP_AGGREGATE && doc_has(op.body, "0.$changeStream")) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "$changeStream cannot be read through this cursor; use watch");
    }
    if (call->session || call->server || op.kind == OP_AGGREGATE) {
        op.opts = options_for_server(&call->arena, op.opts);
    }
    const bool routed = route_read(call, &op, &request);
    /* One plain find shows the driver the arguments as they are. */
    if (!routed || request.strategy != READ_FIND) {
        const failure_t failure = call_take_failure(call);
        if (!check_arguments(cursor)) {
            bson_destroy(failure.reply);
            return false;
        }
        call_restore_failure(call, failure);
    }
    cursor->stream = routed ? stream_open(call, &request) : NULL;
    return routed;
}

static bool run_command(appshard_cursor_t *cursor)
{
    call_t *call = &cursor->call;
    const command_t command = {call->target.router,
                               call->target.client,
                               call->target.database,
                               call->concerns,
                               COMMAND_PLAIN,
                               cursor->op.body,
                               NULL};
    bson_t *reply = arena_doc(&call->arena);
    bson_error_t error;
    cursor->current = command_run(&command, reply, &error) ? reply : NULL;
    return cursor->current || call_fail(call, &error, reply);
}

static bool order_matters(const operation_t *op)
{
    return op->kind != OP_FIND || doc_has(op->opts, "sort") || doc_int(op->opts, "skip") > 0 ||
           filter_is_near(op->filter) || filter_is_random(op->filter);
}

static bool fail_to_go_on(call_t *call)
{
    return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                     "%s was resharded or purged while the cursor was open; read again",
                     call_namespace(call, call->target.name));
}

static bool rewind_after_switch(appshard_cursor_t *cursor)
{
    call_t *call = &cursor->call;
    if (!switchover_retry_read(call)) {
        return false;
    }
    if (cursor->stream) {
        stream_close(cursor->stream);
    }
    cursor->stream = NULL;
    return replay_rewind(&call->call_arena, &cursor->replay) || fail_to_go_on(call);
}

static replay_verdict_t admit(appshard_cursor_t *cursor)
{
    replay_t *replay = &cursor->replay;
    if (replay->before == 0 && stream_has_read_all(cursor->stream)) {
        return REPLAY_NEW;
    }
    if (replay->count == 0) {
        replay->in_order = order_matters(&cursor->op);
    }
    return replay_admit(&cursor->call.call_arena, replay, cursor->current);
}

static bool advance(appshard_cursor_t *cursor)
{
    call_t *call = &cursor->call;
    const replay_t *replay = &cursor->replay;
    if (cursor->is_command) {
        return cursor->state != CURSOR_OPEN && run_command(cursor);
    }
    /* A second read in another order could add up to more than the limit. */
    while (replay->before == 0 || replay->count != doc_int(cursor->op.opts, "limit")) {
        if ((cursor->stream || open_read(cursor)) &&
            stream_next(cursor->stream, &cursor->current)) {
            const replay_verdict_t verdict = admit(cursor);
            if (verdict != REPLAY_GIVEN) {
                return verdict == REPLAY_NEW || fail_to_go_on(call);
            }
        } else if (!rewind_after_switch(cursor)) {
            break;
        }
    }
    const bool has_added = replay->count > (int64_t)replay->before;
    const bool was_complete = !has_added && replay->count == doc_int(cursor->op.opts, "limit");
    return !call_failed(call) && !was_complete && !replay_is_whole(replay) && fail_to_go_on(call);
}

bool appshard_cursor_next(appshard_cursor_t *cursor, const bson_t **document)
{
    if (cursor->plain) {
        return mongoc_cursor_next(cursor->plain, document);
    }
    *document = NULL;
    cursor->current = NULL;
    if (call_failed(&cursor->call)) {
        return false;
    }
    if (cursor->state == CURSOR_DONE) {
        return call_fail_as_driver(&cursor->call, MONGOC_ERROR_CURSOR,
                                   MONGOC_ERROR_CURSOR_INVALID_CURSOR,
                                   "Cannot advance a completed or failed cursor.");
    }
    const bool found = advance(cursor);
    cursor->state = found ? CURSOR_OPEN : CURSOR_DONE;
    cursor->current = found ? cursor->current : NULL;
    *document = cursor->current;
    return found;
}

bool appshard_cursor_more(appshard_cursor_t *cursor)
{
    return cursor->plain ? mongoc_cursor_more(cursor->plain)
                         : check_arguments(cursor) && cursor->state != CURSOR_DONE;
}

const bson_t *appshard_cursor_current(const appshard_cursor_t *cursor)
{
    return cursor->plain ? mongoc_cursor_current(cursor->plain) : cursor->current;
}

bool appshard_cursor_error_document(appshard_cursor_t *cursor, bson_error_t *error,
                                    const bson_t **reply)
{
    if (cursor->plain) {
        return mongoc_cursor_error_document(cursor->plain, error, reply);
    }
    failure_t *failure = &cursor->call.failure;
    const bool failed = !check_arguments(cursor);
    if (failed && error) {
        *error = failure->error;
    }
    if (failed && !failure->reply) {
        failure->reply = bson_new();
    }
    if (reply) {
        *reply = failed ? failure->reply : NULL;
    }
    return failed;
}

bool appshard_cursor_error(appshard_cursor_t *cursor, bson_error_t *error)
{
    return appshard_cursor_error_document(cursor, error, NULL);
}

appshard_cursor_t *appshard_cursor_new_from_command_reply_with_opts(mongoc_client_t *client,
                                                                    bson_t *reply,
                                                                    const bson_t *opts)
{
    return appshard_cursor_wrap(
        mongoc_cursor_new_from_command_reply_with_opts(client, reply, opts));
}

mongoc_cursor_t *appshard_preload_unwrap_cursor(appshard_cursor_t *cursor)
{
    mongoc_cursor_t *plain = cursor->plain;
    if (plain) {
        bson_free(cursor);
    }
    return plain;
}

appshard_cursor_t *appshard_preload_failed_cursor(const bson_error_t *error, const bson_t *reply)
{
    return cursor_failed(error, reply);
}
