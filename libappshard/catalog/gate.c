#include "catalog/gate.h"

#include "base/clock.h"
#include "catalog/access.h"
#include "catalog/cache.h"
#include "catalog/metadata_write.h"
#include "server/time_limit.h"

enum {
    /* A write that is sent just before its record's trust ends has this long to land. */
    LANDING_SECONDS = 3,
    DEAD_WRITER_MILLISECONDS = 10000,
};

int64_t gate_wait_milliseconds(bool is_from_plain)
{
    return (catalog_trust_seconds(is_from_plain) + LANDING_SECONDS) * 1000;
}

/* ---- Registrations ---- */

static const bson_t *registration_filter(call_t *call, const gate_pass_t *pass)
{
    return DOC(&call->arena, "_id", "{", "collection", BCON_UTF8(call_logical(call)), "writer",
               BCON_OID(&pass->writer), "}");
}

static status_t delete_registrations(call_t *call, const bson_t *filter, int64_t *deleted)
{
    const bson_t *command = DOC(&call->arena, "delete", LAYOUTS_COLLECTION, "deletes", "[", "{",
                                "q", BCON_DOCUMENT(filter), "limit", BCON_INT32(0), "}", "]");
    const bson_t *reply;
    TRY(metadata_write(call, command, &reply));
    *deleted = doc_int(reply, "n");
    return status_from_write_reply(call, reply, NULL);
}

static status_t add_registration(call_t *call, gate_pass_t *pass)
{
    bson_oid_init(&pass->writer, NULL);
    const bson_t *command =
        DOC(&call->arena, "update", LAYOUTS_COLLECTION, "updates", "[", "{", "q",
            BCON_DOCUMENT(registration_filter(call, pass)), "u", "{", "$currentDate", "{", "at",
            BCON_BOOL(true), "}", "}", "upsert", BCON_BOOL(true), "}", "]");
    return metadata_write_documents(call, command);
}

static const bson_t *registered_for(call_t *call, int32_t milliseconds)
{
    return DOC(&call->arena, "_id.collection", BCON_UTF8(call_logical(call)), "_id.writer", "{",
               "$exists", BCON_BOOL(true), "}", "$expr", "{", "$lte", "[", "$at", "{", "$subtract",
               "[", "$$NOW", BCON_INT32(milliseconds), "]", "}", "]", "}");
}

status_t gate_has_writers(call_t *call, int32_t milliseconds, bool *any)
{
    const arena_t mark = call->arena;
    int64_t dead;
    TRY(delete_registrations(call, registered_for(call, DEAD_WRITER_MILLISECONDS), &dead));
    /* A registration may seem to be from the future where the shards' clocks differ, so an age of 0
     * is asked for as a negative one. */
    const bson_t *filter = registered_for(call, milliseconds > 0 ? milliseconds : -INT32_MAX);
    const bson_t *command =
        DOC(&call->arena, "find", LAYOUTS_COLLECTION, "filter", BCON_DOCUMENT(filter), "limit",
            BCON_INT32(1), "readConcern", "{", "level", "local", "}");
    TRY(run_internal_find_any(call, command, any));
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

/* ---- A write ---- */

status_t gate_confirm(call_t *call)
{
    if (access_changes_layout(call->kind) ||
        (!catalog_is_resharding(call) && catalog_is_trusted(call))) {
        return STATUS_OK;
    }
    return catalog_refresh(call);
}

/* The writer must not wait for the lock while it is registered, since the switch waits for it. */
static status_t register_writer(call_t *call, gate_pass_t *pass)
{
    TRY(add_registration(call, pass));
    record_t record;
    const status_t read = catalog_read_record(call, &record);
    if (!read && record_same_epoch(&record, catalog_record(call)) &&
        record.switches == pass->switches && record.reshard.is_gated) {
        pass->is_registered = true;
        return STATUS_OK;
    }
    int64_t deleted;
    TRY(delete_registrations(call, registration_filter(call, pass), &deleted));
    TRY(read);
    return catalog_refresh(call);
}

static bool needs_gate(const call_t *call, const char *collection)
{
    return !call_in_transaction(call) && !access_changes_layout(call->kind) &&
           catalog_table_has_name(call, catalog_log(call), collection);
}

status_t gate_enter(call_t *call, const char *collection, gate_pass_t *pass)
{
    *pass = (gate_pass_t){0};
    if (!needs_gate(call, collection)) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    if (!catalog_is_trusted(call)) {
        TRY(catalog_refresh(call));
    }
    pass->switches = catalog_record(call)->switches;
    while (catalog_record(call)->reshard.is_gated && !pass->is_registered) {
        TRY(register_writer(call, pass));
    }
    if (!pass->is_registered) {
        pass->safe_until = catalog_trusted_until(call) + LANDING_SECONDS * MICROSECONDS_PER_SECOND;
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

static status_t check_no_gated_switch(call_t *call, const gate_pass_t *pass)
{
    record_t record;
    TRY(catalog_read_record(call, &record));
    if (record.gated_switch <= pass->switches) {
        return STATUS_OK;
    }
    catalog_invalidate(call->target.state);
    return status_refusal(call, APPSHARD_ERROR_BEHIND,
                          "the write was applied, but took so long that %s got a new query table "
                          "meanwhile, which may lack it; run \"appshard repair\"",
                          call_logical_namespace(call));
}

static status_t check_was_in_time(call_t *call, const gate_pass_t *pass)
{
    if (pass->is_registered) {
        int64_t deleted = 0;
        status_ignore(delete_registrations(call, registration_filter(call, pass), &deleted));
        if (deleted > 0) {
            return STATUS_OK;
        }
    } else if (!clock_passed(pass->safe_until)) {
        return STATUS_OK;
    }
    return check_no_gated_switch(call, pass);
}

status_t gate_leave(call_t *call, const gate_pass_t *pass, status_t written)
{
    /* A write without an answer may land yet, so its registration is left to grow old. */
    const bool has_no_answer =
        status_is(written, FAILURE_OUTCOME_UNKNOWN) || status_is(written, FAILURE_UNREACHABLE);
    if (has_no_answer || (!pass->is_registered && pass->safe_until == 0)) {
        return written;
    }
    const arena_t mark = call->arena;
    time_limit_suspend(call);
    const status_t in_time = check_was_in_time(call, pass);
    time_limit_resume(call);
    arena_rewind(&call->arena, &mark);
    return written ? written : in_time;
}
