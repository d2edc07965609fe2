/* Each step takes either a group of statements that can share their commands, or the next step of
 * one statement. A group is only a short cut. One that fails gets smaller, down to the single
 * statement, for which modify.c has the rules of every case. */
#include "write/bulk.h"

#include "read/route.h"
#include "server/time_limit.h"
#include "write/group.h"
#include "write/modify.h"

typedef struct {
    const write_request_t *request;
    write_result_t *result;
    size_t first; /* The position in the request of the first of these statements. */
    size_t count;
    modification_t *planned; /* These two have an entry for each statement. */
    bool *is_done;
    size_t next; /* Every statement before this one is done. */

    size_t group_limit;
    bool goes_alone; /* The next statement has begun by itself, and `modify` tells how far. */
    modify_t modify;
} bulk_t;

static void plan_rest(call_t *call, const bulk_t *bulk)
{
    const write_request_t *request = bulk->request;
    for (size_t i = bulk->next; i < bulk->count; i++) {
        bulk->planned[i] =
            planning_modification(call, &request->ops[bulk->first + i], request->opts);
    }
}

static void note_done(call_t *call, bulk_t *bulk, size_t position)
{
    const modification_t *modification = &bulk->planned[position];
    if (modification->search.table) {
        route_note_plan(call, modification->op, &modification->search);
    }
    bulk->is_done[position] = true;
    retry_note_progress(call);
}

static void add_counts(const bulk_t *bulk, int64_t matched, int64_t modified)
{
    write_result_t *result = bulk->result;
    if (bulk->planned[bulk->next].op->kind == OP_DELETE) {
        result->removed += matched;
    } else {
        result->matched += matched;
    }
    result->modified += modified;
}

/* ---- A group ---- */

/* Returns how many statements it has finished. */
static size_t take_receipts(call_t *call, bulk_t *bulk, const changes_t *changes)
{
    size_t done = 0;
    add_counts(bulk, changes->matched, changes->modified);
    VEC_EACH (i, changes->list) {
        const receipt_t *receipt = &changes->receipts[i];
        const size_t index = bulk->first + bulk->next + i;
        write_result_add_upsert(call, bulk->result, index, &receipt->upserted_id);
        if (receipt->outcome == OUTCOME_REJECTED) {
            write_result_add_error(call, bulk->result, index,
                                   send_rejection(call, receipt->write_error));
        }
        if (receipt->outcome != OUTCOME_UNSENT) {
            note_done(call, bulk, bulk->next + i);
            done++;
        }
    }
    return done;
}

static status_t run_group(call_t *call, const write_loop_t *loop, bulk_t *bulk,
                          const group_t *group)
{
    changes_t changes = {.unit.limit = &bulk->group_limit};
    const status_t status = group_run(call, loop, group, &changes);
    const bool is_sent = changes.receipts != NULL;
    if (is_sent) {
        /* A request whose groups keep ending early must not pay for a large one each time. */
        const size_t done = take_receipts(call, bulk, &changes);
        bulk->group_limit = BSON_MIN(bulk->group_limit, 2 * done);
    }
    /* The reply does not tell which statements found their collection away. */
    if (status_is(status, FAILURE_LAYOUT_CHANGED) && is_sent && !call->in_callers_transaction) {
        return loop_stop_midway(call, loop, status);
    }
    if (is_sent) {
        /* A rejection is in the result by now. */
        return status && status->is_write_error && status_is(status, FAILURE_STATEMENT) ? STATUS_OK
                                                                                        : status;
    }
    /* A statement by itself meets any failure of the group's search again, as its own. */
    const bool may_be_of_one_statement = !status || status_is(status, FAILURE_STATEMENT) ||
                                         status_is(status, FAILURE_REFUSED) ||
                                         status_is(status, FAILURE_OVERTAKEN);
    if (!may_be_of_one_statement || changes.unit.is_in_doubt) {
        return status;
    }
    bulk->group_limit = changes.list.count / 2;
    return STATUS_OK;
}

/* ---- One statement ---- */

/* A refusal that concerns only one statement is reported as the server reports its own. */
static bool belongs_in_write_errors(const operation_t *op, status_t failure)
{
    if (op->kind == OP_FIND_AND_MODIFY) {
        return false;
    }
    const uint32_t code = failure->error.code;
    return failure->is_write_error || (status_is_ours(failure) && (code == APPSHARD_ERROR_KEY ||
                                                                   code == APPSHARD_ERROR_REFUSED));
}

static status_t finish_statement(call_t *call, bulk_t *bulk, status_t status)
{
    const size_t index = bulk->first + bulk->next;
    const modify_t *modify = &bulk->modify;
    note_done(call, bulk, bulk->next);
    if (status && belongs_in_write_errors(bulk->planned[bulk->next].op, status)) {
        write_result_add_error(call, bulk->result, index, status);
        status = STATUS_OK;
    } else if (!status || status_is_ours(status)) {
        /* A statement that the server fails has no counts. But a failure of the library's own, such
         * as rows that are behind, may follow changes of which the caller must learn. */
        add_counts(bulk, modify->matched, modify->modified);
        bulk->result->reply = modify->reply;
        write_result_add_upsert(call, bulk->result, index, &modify->upserted_id);
    }
    modify_free(&bulk->modify);
    bulk->modify = modify_new();
    bulk->goes_alone = false;
    bulk->group_limit = BSON_MAX(bulk->group_limit, (size_t)2);
    return status;
}

/* ---- The loop ---- */

static status_t run_step(call_t *call, const write_loop_t *loop, bulk_t *bulk)
{
    TRY(time_limit_check(call));
    size_t most = 0;
    while (!bulk->goes_alone && most < bulk->group_limit && bulk->next + most < bulk->count &&
           !bulk->is_done[bulk->next + most]) {
        most++;
    }
    const group_t group =
        group_take(call, &bulk->planned[bulk->next], most, bulk->request->ordered);
    if (group.count > 1) {
        return run_group(call, loop, bulk, &group);
    }
    bulk->goes_alone = true;
    return modify_step(call, loop, &bulk->planned[bulk->next], &bulk->modify);
}

/* Advances `next`, and returns whether a statement is left to run. */
static bool advance_to_work(const call_t *call, bulk_t *bulk)
{
    while (bulk->next < bulk->count && bulk->is_done[bulk->next]) {
        bulk->next++;
    }
    return bulk->next < bulk->count &&
           !(write_stops_at_error(call, bulk->request) && bulk->result->write_errors.count > 0);
}

status_t bulk_run(call_t *call, const write_request_t *request, size_t first, size_t end,
                  write_result_t *result)
{
    bulk_t bulk = {.request = request,
                   .result = result,
                   .first = first,
                   .count = end - first,
                   .planned = arena_alloc(&call->arena, (end - first) * sizeof(modification_t)),
                   .is_done = arena_alloc(&call->arena, (end - first) * sizeof(bool)),
                   .group_limit = MAX_BULK_STATEMENTS,
                   .modify = modify_new()};
    write_loop_t loop = {0};
    while (advance_to_work(call, &bulk)) {
        if (loop_needs_plan(call, &loop)) {
            plan_rest(call, &bulk);
        }
        loop_begin_step(call, &loop);
        status_t status = loop_end_step(call, &loop, run_step(call, &loop, &bulk));
        if (bulk.goes_alone && (status || bulk.modify.phase == MODIFY_DONE)) {
            status = finish_statement(call, &bulk, status);
            loop.retry = (retry_t){0};
        }
        TRY(status);
    }
    return STATUS_OK;
}
