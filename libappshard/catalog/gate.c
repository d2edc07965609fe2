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

static const bson_t *registered_for(call_t *call, int32_t milliseconds)
{
    const bson_t *of_writers = DOC(&call->arena, "_id.collection", BCON_UTF8(call_logical(call)),
                                   "_id.writer", "{", "$exists", BCON_BOOL(true), "}");
    return claims_older_than(call, of_writers, milliseconds);
}

status_t gate_has_writers(call_t *call, int32_t milliseconds, bool *any)
{
    const arena_t mark = call->arena;
    int64_t dead;
    TRY(claims_delete(call, registered_for(call, DEAD_WRITER_MILLISECONDS), &dead));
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
    bson_oid_t writer;
    bson_oid_init(&writer, NULL);
    const bson_t *ids = DOC(&call->arena, "0", "{", "collection", BCON_UTF8(call_logical(call)),
                            "writer", BCON_OID(&writer), "}");
    TRY(claims_take(call, ids, &pass->registration));
    record_t record;
    const status_t read = catalog_read_record(call, &record);
    if (!read && record_same_epoch(&record, catalog_record(call)) &&
        record.switches == pass->switches && record.reshard.is_gated) {
        return STATUS_OK;
    }
    (void)claims_release(call, &pass->registration);
    TRY(read);
    return catalog_refresh(call);
}

status_t gate_enter(call_t *call, gate_pass_t *pass)
{
    *pass = (gate_pass_t){0};
    if (call_in_transaction(call) || access_changes_layout(call->kind)) {
        return STATUS_OK;
    }
    if (!catalog_is_trusted(call)) {
        TRY(catalog_refresh(call));
    }
    pass->switches = catalog_record(call)->switches;
    while (catalog_record(call)->reshard.is_gated && !pass->registration.ids) {
        TRY(register_writer(call, pass));
    }
    if (!pass->registration.ids) {
        pass->safe_until = catalog_trusted_until(call) + LANDING_SECONDS * MICROSECONDS_PER_SECOND;
    }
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

static status_t check_was_in_time(call_t *call, gate_pass_t *pass)
{
    const bool was_in_time = pass->registration.ids ? claims_release(call, &pass->registration) > 0
                                                    : !clock_passed(pass->safe_until);
    return was_in_time ? STATUS_OK : check_no_gated_switch(call, pass);
}

status_t gate_leave(call_t *call, gate_pass_t *pass, status_t written)
{
    /* A write without an answer may land yet, so its registration is left to grow old. */
    const bool has_no_answer =
        status_is(written, FAILURE_OUTCOME_UNKNOWN) || status_is(written, FAILURE_UNREACHABLE);
    if (has_no_answer || (!pass->registration.ids && pass->safe_until == 0)) {
        return written;
    }
    const arena_t mark = call->arena;
    time_limit_suspend(call);
    const status_t in_time = check_was_in_time(call, pass);
    time_limit_resume(call);
    arena_rewind(&call->arena, &mark);
    return written ? written : in_time;
}
