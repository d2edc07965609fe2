#include "write/write.h"

#include "base/invariant.h"
#include "catalog/record_update.h"
#include "catalog/restart.h"
#include "write/bulk.h"
#include "write/insert.h"
#include "write/recovery.h"

status_t write_check_target(call_t *call)
{
    if (call->target.is_reserved) {
        return target_refuse_reserved(call, call->target.name);
    }
    if (call->target.table[0] != '\0') {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "%s is a query table, and read-only; write to %s", call->target.name,
                              call_logical(call));
    }
    return STATUS_OK;
}

bool write_can_place(const layout_t *layout, const bson_t *doc, bson_error_t *error)
{
    /* A document without an id is about to get one, so `_id` never counts as a missing key. */
    assignment_t id = {"_id", {.value_type = BSON_TYPE_OID}};
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        const bool needs_id =
            table->policy.missing_key == MISSING_KEY_REJECT && !doc_has(doc, "_id");
        const assignments_t assignments = {.items = &id, .count = needs_id ? 1 : 0};
        partition_t partition;
        if (!place_new(table, doc, &assignments, &partition, error)) {
            return false;
        }
    }
    return true;
}

/* A batch with a document that has no partition is refused whole, before any of it is written. */
static status_t check_inserts(call_t *call, const write_request_t *request)
{
    for (size_t i = 0; i < request->count; i++) {
        const operation_t *op = &request->ops[i];
        bson_error_t error;
        if (op->kind != OP_INSERT || write_can_place(catalog_layout(call), op->body, &error)) {
            continue;
        }
        if (request->count == 1) {
            return status_from_error(call, &error, NULL);
        }
        return status_refusal(call, APPSHARD_ERROR_KEY,
                              "nothing was stored, because of document %zu: %s", i,
                              error.message + strlen(ERROR_PREFIX));
    }
    return STATUS_OK;
}

/* A writer of a plain collection stores a record that says so. Otherwise a process that found the
 * collection empty would give it the configured layout, and the two would write to different
 * collections. */
static status_t open_for_write(call_t *call)
{
    TRY(catalog_open(call));
    if (catalog_is_plain(call) && !record_exists(catalog_record(call))) {
        return catalog_register(call);
    }
    return STATUS_OK;
}

/* Runs the inserts that start at `next`, or the other statements, and advances `next`. */
static status_t run_next(call_t *call, const write_request_t *request, size_t *next,
                         write_result_t *result)
{
    const size_t first = *next;
    const bool inserts = request->ops[first].kind == OP_INSERT;
    while (*next < request->count && (request->ops[*next].kind == OP_INSERT) == inserts &&
           (inserts || *next - first < MAX_BULK_STATEMENTS)) {
        ++*next;
    }
    return (inserts ? insert_run : bulk_run)(call, request, first, *next, result);
}

static status_t run_statements(call_t *call, const write_request_t *request, write_result_t *result)
{
    const bool stops_at_error = write_stops_at_error(call, request);
    for (size_t next = 0;
         next < request->count && !(stops_at_error && result->write_errors.count > 0);) {
        const arena_t mark = call->arena;
        TRY(run_next(call, request, &next, result));
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

/* The write ran in sessions of the library's own, so the caller's causally consistent session does
 * not know of it. Any reply moves that session's clock past the write. */
static void advance_callers_session(call_t *call)
{
    const bson_t *ping = DOC(&call->arena, "ping", BCON_INT32(1));
    (void)mongoc_collection_command_with_opts(driver_collection(call, call_logical(call)), ping,
                                              NULL, call->session, arena_doc(&call->arena), NULL);
}

status_t write_run(call_t *call, const write_request_t *request, write_result_t *result)
{
    INVARIANT(call->kind == CALL_WRITE);
    *result = write_result_new(call);
    TRY(write_check_target(call));
    const status_t opened = open_for_write(call);
    TRY(opened ? restart_after(call, &(retry_t){0}, opened, NULL) : STATUS_OK);
    TRY(recovery_run_if_due(call));
    TRY(check_inserts(call, request));
    const status_t status = run_statements(call, request, result);
    if (call->session && !call->in_callers_transaction &&
        catalog_deployment(call) != DEPLOYMENT_STANDALONE &&
        !status_is(status, FAILURE_UNREACHABLE)) {
        advance_callers_session(call);
    }
    return status;
}
