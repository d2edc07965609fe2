#include "admin/purge_periods.h"

#include "admin/purge_batches.h"
#include "admin/readers.h"
#include "base/clock.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/periods.h"
#include "ddl/physical.h"
#include "write/rows.h"

enum {
    DEFAULT_WAIT_SECONDS = 30,
    QUICK_LOOKS = 10,
    QUICK_LOOK_MILLISECONDS = 10,
    LOOK_MILLISECONDS = 250
};

/* ---- Rows in tables without periods ---- */

/* The time field is part of the partition key of a log with periods, which every row holds. So the
 * filter works on rows too. */
static status_t delete_expired_rows(const purge_t *purge, const table_t *table)
{
    collection_set_t affected;
    TRY(expiry_list_affected(purge, table, &affected));
    VEC_EACH (i, affected.names) {
        TRY(job_progress(purge->job, "deleting rows", (int64_t)i, (int64_t)affected.names.count));
        int64_t deleted;
        TRY(job_delete_many(purge->job, affected.names.items[i], purge->expired, &deleted));
    }
    return STATUS_OK;
}

/* Removes what has expired from the tables that have no period to drop. */
static status_t delete_expired(purge_t *purge)
{
    if (layout_log(purge->layout)->period == PERIOD_NONE) {
        return purge_delete_from_log(purge);
    }
    VEC_EACH (t, purge->layout->tables) {
        const table_t *table = &purge->layout->tables.items[t];
        TRY(table->period == PERIOD_NONE ? delete_expired_rows(purge, table) : STATUS_OK);
    }
    return STATUS_OK;
}

/* A write of an expired document may have come after its query table was cleared, and before its
 * log collection was dropped. Its row would then stay without a document. */
static status_t remove_late_rows(const purge_t *purge)
{
    call_t *call = purge->call;
    TRY(rows_report_miss(call));
    for (size_t t = 1; t < purge->layout->tables.count; t++) {
        collection_set_t affected;
        TRY(expiry_list_affected(purge, &purge->layout->tables.items[t], &affected));
        VEC_EACH (i, affected.names) {
            TRY(rows_sync_matches(call, affected.names.items[i], purge->expired));
        }
    }
    return STATUS_OK;
}

/* ---- The periods ---- */

/* Lists the periods that have expired or are leaving, and counts the collections of the former. */
static status_t list_expired(purge_t *purge, period_lists_t *expired, int64_t *collections)
{
    call_t *call = purge->call;
    *expired = (period_lists_t){0};
    *collections = 0;
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    VEC_EACH (t, purge->layout->tables) {
        const table_t *table = &purge->layout->tables.items[t];
        periods_t *periods = &expired->of_unit[table->period];
        const partitions_t in_use = inventory_select(call, table, &names).partitions;
        for (size_t i = 0; table->period != PERIOD_NONE && i < in_use.count; i++) {
            if (expiry_affects(purge, table, in_use.items[i].period)) {
                periods_insert(&call->arena, periods, in_use.items[i].period);
                ++*collections;
            }
        }
        const partitions_t leaving = inventory_select_leaving(call, table, &names).partitions;
        VEC_EACH (i, leaving) {
            periods_insert(&call->arena, periods, leaving.items[i].period);
        }
    }
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        const periods_t *recorded = &catalog_record(call)->periods[unit];
        VEC_EACH (i, *recorded) {
            if (expiry_affects(purge, &(table_t){.period = unit}, recorded->items[i])) {
                periods_insert(&call->arena, &expired->of_unit[unit], recorded->items[i]);
            }
        }
    }
    return STATUS_OK;
}

static status_t list_leaving(purge_t *purge, readers_t *readers)
{
    strings_t names = {0};
    TRY(inventory_names(purge->call, &names));
    *readers =
        (readers_t){.call = purge->call, .collections = inventory_leaving(purge->call, &names)};
    return STATUS_OK;
}

static status_t drop_all(purge_t *purge, const strings_t *names)
{
    if (names->count > 0) {
        ddl_clear_the_way(purge->call);
    }
    VEC_EACH (i, *names) {
        TRY(job_progress(purge->job, "dropping collections", (int64_t)i, (int64_t)names->count));
        TRY(drop_physical(purge->call, names->items[i]));
        purge->collections++;
        job_pace(purge->job, 0);
    }
    return STATUS_OK;
}

/* What an earlier purge has left goes now, whatever cursor has been forgotten on it. A drop would
 * ruin a dump that is running, so then only the documents go. */
static status_t remove_what_was_left(purge_t *purge)
{
    if (!record_has_leaving(catalog_record(purge->call))) {
        return STATUS_OK;
    }
    readers_t readers;
    TRY(list_leaving(purge, &readers));
    readers_look(&readers);
    if (!readers.has_dump) {
        return drop_all(purge, &readers.collections);
    }
    VEC_EACH (i, readers.collections) {
        TRY(job_progress(purge->job, "emptying collections", (int64_t)i,
                         (int64_t)readers.collections.count));
        int64_t deleted;
        TRY(job_delete_many(purge->job, readers.collections.items[i], NULL, &deleted));
    }
    return STATUS_OK;
}

/* Looks until two looks in a row have found no reader, or the time is up. */
static status_t await_readers(const purge_t *purge, readers_t *readers)
{
    const job_t *job = purge->job;
    const int64_t seconds =
        doc_has(job->opts, "wait") ? doc_int(job->opts, "wait") : DEFAULT_WAIT_SECONDS;
    /* Even without a wait, the short reads that are under way get their time. */
    const int64_t deadline = clock_after_seconds(seconds);
    for (int clear_looks = 0; clear_looks < 2 && readers->collections.count > 0;) {
        readers_look(readers);
        clear_looks = readers->has_any ? 0 : clear_looks + 1;
        if (readers->has_any && readers->looks > QUICK_LOOKS) {
            if (clock_passed(deadline)) {
                break;
            }
            TRY(job_progress(job, "waiting for readers", 0, -1));
        }
        clock_sleep_milliseconds(readers->looks > QUICK_LOOKS ? LOOK_MILLISECONDS
                                                              : QUICK_LOOK_MILLISECONDS);
    }
    if (readers->sees_only_own) {
        BSON_APPEND_UTF8(job->report, "missing_right", "inprog");
    }
    return STATUS_OK;
}

/* A writer may go on writing to the periods until its lease ends, and its rows must not stay. */
static status_t leave_to_next_purge(purge_t *purge, const readers_t *readers, int64_t leases_end)
{
    doc_append_count(purge->job->report, "left_collections", (int64_t)readers->collections.count);
    TRY(periods_leave_to_next_purge(purge->call));
    clock_sleep_milliseconds(BSON_MAX(leases_end - clock_now(), 0) / MICROSECONDS_PER_MILLISECOND);
    return delete_expired(purge);
}

static status_t take_out_and_drop(purge_t *purge, const period_lists_t *expired)
{
    call_t *call = purge->call;
    TRY(periods_take_out(call, expired));
    const int64_t leases_end =
        clock_now() + CATALOG_LEASE_END_MILLISECONDS * MICROSECONDS_PER_MILLISECOND;
    readers_t readers;
    TRY(list_leaving(purge, &readers));
    TRY(await_readers(purge, &readers));
    if (readers.has_any) {
        return leave_to_next_purge(purge, &readers, leases_end);
    }
    TRY(drop_all(purge, &readers.collections));
    TRY(periods_note_emptied(call, expired, true));
    /* An expired document that was written meanwhile has lost its row, or its row has lost it. */
    const bool log_has_periods = layout_log(purge->layout)->period != PERIOD_NONE;
    return log_has_periods ? remove_late_rows(purge) : purge_delete_from_log(purge);
}

/* The record names a period until the last step, so an interrupted purge leaves it there. Without
 * any, the query tables need not be searched for expired rows. */
static bool has_work(const purge_t *purge, const period_lists_t *expired)
{
    const record_t *record = catalog_record(purge->call);
    bool has_any = record_has_leaving(record) || layout_log(purge->layout)->period == PERIOD_NONE;
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        has_any |= expired->of_unit[unit].count + record->emptied[unit].count > 0;
    }
    return has_any;
}

status_t purge_expired_periods(purge_t *purge)
{
    period_lists_t expired;
    int64_t collections;
    TRY(purge->job->is_dry_run ? STATUS_OK : remove_what_was_left(purge));
    TRY(list_expired(purge, &expired, &collections));
    if (purge->job->is_dry_run || !has_work(purge, &expired)) {
        purge->collections = collections;
        return STATUS_OK;
    }
    TRY(delete_expired(purge));
    TRY(take_out_and_drop(purge, &expired));
    if (layout_log(purge->layout)->period != PERIOD_NONE) {
        purge->documents = purge->expected;
    }
    return periods_settle_emptied(purge->call);
}
