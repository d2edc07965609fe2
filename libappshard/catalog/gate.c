#include "catalog/gate.h"

#include "base/clock.h"
#include "catalog/access.h"
#include "catalog/cache.h"
#include "catalog/metadata_write.h"
#include "plan/filter.h"
#include "server/time_limit.h"

enum { DEAD_WRITER_MILLISECONDS = 10000 };

/* ---- Registrations ---- */

static const bson_t *registered_for(call_t *call, int32_t milliseconds)
{
    const bson_t *of_writers =
        filter_and(&call->arena, record_companions_filter(&call->arena, call_logical(call)),
                   DOC(&call->arena, "_id.writer", "{", "$exists", BCON_BOOL(true), "}"));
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

/* The writer must not wait for the lock while it is registered, since the switch waits for it. */
static status_t register_writer(call_t *call, gate_pass_t *pass)
{
    bson_oid_t writer;
    bson_oid_init(&writer, NULL);
    const bson_t *ids = DOC(&call->arena, "0", "{", "collection", BCON_UTF8(call_logical(call)),
                            "writer", BCON_OID(&writer), "}");
    pass->safe_until = clock_now() + DEAD_WRITER_MILLISECONDS * MICROSECONDS_PER_MILLISECOND;
    TRY(claims_take(call, ids, &pass->registration));
    record_t record;
    const status_t read = catalog_read_record(call, &record);
    if (!read && record_same_epoch(&record, catalog_record(call)) &&
        record.switches == catalog_record(call)->switches && record_is_near_switch(&record) &&
        access_blocking_lock(CALL_WRITE, &record) == LOCK_NONE) {
        return STATUS_OK;
    }
    (void)claims_release(call, &pass->registration);
    TRY(read);
    return catalog_refresh(call);
}

status_t gate_enter(call_t *call, gate_pass_t *pass)
{
    *pass = (gate_pass_t){.safe_until = INT64_MAX};
    if (access_changes_layout(call->kind)) {
        return STATUS_OK;
    }
    if (call_in_transaction(call) || !record_is_near_switch(catalog_record(call))) {
        TRY(catalog_confirm(call, NULL, true));
    }
    while (!call_in_transaction(call) && record_is_near_switch(catalog_record(call)) &&
           !pass->registration.ids) {
        TRY(register_writer(call, pass));
    }
    if (!pass->registration.ids) {
        pass->safe_until = catalog_lease_end(call) + GATE_LANDING_SECONDS * MICROSECONDS_PER_SECOND;
    }
    pass->earlier_layouts = catalog_record(call)->earlier.count;
    return STATUS_OK;
}

status_t gate_leave(call_t *call, gate_pass_t *pass, status_t written, int64_t written_at)
{
    /* A write without an answer may land yet, so its registration is left to grow old. */
    if (status_is(written, FAILURE_OUTCOME_UNKNOWN) || status_is(written, FAILURE_UNREACHABLE)) {
        return STATUS_OK;
    }
    const bool is_late = written_at > pass->safe_until;
    const bool was_still_registered = claims_release(call, &pass->registration) > 0;
    if (!is_late || was_still_registered) {
        return STATUS_OK;
    }
    /* A switch that was taken back has left the write in the log, where the next one finds it. */
    const status_t status = catalog_refresh(call);
    const bool has_switched = catalog_record(call)->earlier.count > pass->earlier_layouts;
    return has_switched ? status_with_kind(call, status_overtaken(call), FAILURE_LAYOUT_CHANGED)
                        : status_tolerate_kind(status, FAILURE_LAYOUT_CHANGED);
}
