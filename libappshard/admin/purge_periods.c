#include "admin/purge_periods.h"

#include "admin/purge_batches.h"
#include "base/clock.h"
#include "catalog/record_update.h"
#include "ddl/physical.h"
#include "server/driver_quirks.h"
#include "write/rows.h"
#include "write/send.h"

static status_t drop_expired_collections(purge_t *purge, const table_t *table)
{
    collection_set_t affected;
    TRY(expiry_list_affected(purge, table, &affected));
    const int64_t count = (int64_t)affected.names.count;
    purge->collections += count;
    if (purge->job->is_dry_run) {
        return STATUS_OK;
    }
    if (count > 0) {
        ddl_clear_the_way(purge->call);
    }
    VEC_EACH (i, affected.names) {
        TRY(job_progress(purge->job, "dropping collections", (int64_t)i, count));
        TRY(drop_physical(purge->call, affected.names.items[i]));
        job_pace(purge->job, 0);
    }
    return STATUS_OK;
}

/* This is for a query table without periods beside a log that has them. The time field is then part
 * of the log's partition key, which every row holds, so the filter works on rows too. */
static status_t delete_expired_rows(const purge_t *purge, const table_t *table)
{
    collection_set_t affected;
    TRY(expiry_list_affected(purge, table, &affected));
    if (purge->job->is_dry_run) {
        return STATUS_OK;
    }
    VEC_EACH (i, affected.names) {
        TRY(job_progress(purge->job, "deleting rows", (int64_t)i, (int64_t)affected.names.count));
        const destination_t destination = {.name = affected.names.items[i]};
        const int64_t start = clock_now();
        int64_t deleted;
        TRY(send_delete_many(purge->call, &destination,
                             quirk_scannable(purge->call, destination.name, purge->expired),
                             &deleted));
        /* A delete keeps one of the server's cores busy, so the purge then rests for as long as the
         * delete took. */
        clock_sleep_milliseconds((clock_now() - start) / 1000);
        job_pace(purge->job, (size_t)deleted);
    }
    return STATUS_OK;
}

/* Goes through the tables backwards, so that the log comes after its query tables. A dry run only
 * counts the collections. */
static status_t clear_expired_periods(purge_t *purge)
{
    const bool log_has_periods = layout_log(purge->layout)->period != PERIOD_NONE;
    for (size_t t = purge->layout->tables.count; t-- > 0;) {
        const table_t *table = &purge->layout->tables.items[t];
        if (table->period != PERIOD_NONE) {
            TRY(drop_expired_collections(purge, table));
        } else if (log_has_periods) {
            TRY(delete_expired_rows(purge, table));
        }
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

/* Removes the expired periods from the record, and puts back any that a late write has made again.
 * Such a writer makes its collection and then reads the record, while this changes the record and
 * then lists the collections. So one of them sees the other, and no period with documents is
 * missing from the record. */
static status_t forget_periods(const purge_t *purge)
{
    TRY(record_remove_periods_before(purge->call, purge->cutoff));
    VEC_EACH (t, purge->layout->tables) {
        const table_t *table = &purge->layout->tables.items[t];
        if (table->period != PERIOD_NONE) {
            collection_set_t made_again;
            TRY(expiry_list_affected(purge, table, &made_again));
            TRY(record_add_periods(purge->call, table, &made_again.partitions));
        }
    }
    return STATUS_OK;
}

static status_t purge_log_with_periods(purge_t *purge)
{
    TRY(clear_expired_periods(purge));
    purge->documents = purge->expected;
    TRY(remove_late_rows(purge));
    return forget_periods(purge);
}

static status_t purge_query_tables_with_periods(purge_t *purge)
{
    TRY(purge_delete_from_log(purge));
    TRY(clear_expired_periods(purge));
    /* An expired document that was written meanwhile has just lost its row, so it must go too. */
    TRY(purge_delete_from_log(purge));
    return forget_periods(purge);
}

/* A period leaves the record last, so an interrupted purge leaves it there. Without any, the tables
 * that have no periods need not be searched for expired rows. */
static status_t has_expired_periods(const purge_t *purge, bool *has_any)
{
    *has_any = false;
    for (size_t t = 0; t < purge->layout->tables.count && !*has_any; t++) {
        const table_t *table = &purge->layout->tables.items[t];
        if (table->period == PERIOD_NONE) {
            continue;
        }
        collection_set_t affected;
        TRY(expiry_list_affected(purge, table, &affected));
        *has_any = affected.names.count > 0;
        const periods_t *recorded = catalog_periods(purge->call, table);
        VEC_EACH (i, *recorded) {
            *has_any |= expiry_affects(purge, table, recorded->items[i]);
        }
    }
    return STATUS_OK;
}

status_t purge_expired_periods(purge_t *purge)
{
    if (purge->job->is_dry_run) {
        return clear_expired_periods(purge);
    }
    if (layout_log(purge->layout)->period == PERIOD_NONE) {
        return purge_query_tables_with_periods(purge);
    }
    bool has_any;
    TRY(has_expired_periods(purge, &has_any));
    if (!has_any) {
        return STATUS_OK;
    }
    return purge_log_with_periods(purge);
}
