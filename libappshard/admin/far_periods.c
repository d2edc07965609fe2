/* The guarantee: a document that is written to a period while it is being removed is not lost.
 *
 * set_aside.h drops the period's collections only if they are empty. catalog/periods.h then forgets
 * the period, unless a writer has made one of them again. */
#include "admin/far_periods.h"

#include "admin/readers.h"
#include "admin/set_aside.h"
#include "catalog/periods.h"
#include "ddl/physical.h"

/* One period, in all tables that have its unit. */
typedef struct {
    tables_t tables;
    period_unit_t unit;
    int32_t period;
} far_period_t;

static status_t list_existing(call_t *call, const far_period_t *far, destination_refs_t *existing)
{
    *existing = (destination_refs_t){0};
    VEC_EACH (t, far->tables) {
        const destination_refs_t all =
            destinations_of_period(call, far->tables.items[t], far->period);
        TRY(destinations_read_uuids(call, &all));
        VEC_EACH (i, all) {
            if (all.items[i]->has_uuid) {
                VEC_PUSH(&call->arena, *existing, all.items[i]);
            }
        }
    }
    return STATUS_OK;
}

static status_t any_has_documents(call_t *call, const destination_refs_t *collections, bool *any)
{
    *any = false;
    for (size_t i = 0; i < collections->count && !*any; i++) {
        TRY(collection_has_documents(call, collections->items[i]->name, any));
    }
    return STATUS_OK;
}

/* No listing shows a collection that an open transaction has made, so this waits for those. */
static status_t await_transactions(call_t *call, const far_period_t *far)
{
    VEC_EACH (t, far->tables) {
        const destination_refs_t all =
            destinations_of_period(call, far->tables.items[t], far->period);
        VEC_EACH (i, all) {
            TRY(await_making_transactions(call, all.items[i]->name, NO_TIME_LIMIT));
        }
    }
    return STATUS_OK;
}

static status_t forget_unless_made_again(call_t *call, const far_period_t *far, bool *is_forgotten)
{
    period_lists_t dropped = {0};
    periods_insert(&call->arena, &dropped.of_unit[far->unit], far->period);
    TRY(periods_note_emptied(call, &dropped, false));
    TRY(await_transactions(call, far));
    TRY(periods_settle_emptied(call));
    *is_forgotten = !record_has_period(catalog_record(call), far->unit, far->period);
    return STATUS_OK;
}

static status_t remove_if_empty(purge_t *purge, const far_period_t *far, bool *is_removed)
{
    call_t *call = purge->call;
    destination_refs_t existing;
    TRY(list_existing(call, far, &existing));
    bool has_documents;
    TRY(any_has_documents(call, &existing, &has_documents));
    /* mongodump fails if a collection is renamed while it copies the oplog. */
    readers_t readers = {.call = call};
    if (!has_documents) {
        readers_look(&readers);
    }
    *is_removed = !has_documents && !readers.has_dump;
    for (size_t i = 0; i < existing.count && *is_removed; i++) {
        if (!purge->job->is_dry_run) {
            TRY(set_aside_drop_if_empty(call, existing.items[i], is_removed));
        }
        purge->collections += *is_removed ? 1 : 0;
    }
    if (!*is_removed || purge->job->is_dry_run) {
        return STATUS_OK;
    }
    return forget_unless_made_again(call, far, is_removed);
}

static tables_t tables_of_unit(const purge_t *purge, period_unit_t unit)
{
    tables_t tables = {0};
    VEC_EACH (t, purge->layout->tables) {
        if (purge->layout->tables.items[t].period == unit) {
            VEC_PUSH(&purge->call->arena, tables, &purge->layout->tables.items[t]);
        }
    }
    return tables;
}

static status_t remove_empty_after(purge_t *purge, period_unit_t unit, int32_t last_kept,
                                   int64_t *removed)
{
    call_t *call = purge->call;
    far_period_t far = {.tables = tables_of_unit(purge, unit), .unit = unit};
    const periods_t recorded = catalog_record(call)->periods[unit];
    VEC_EACH (i, recorded) {
        far.period = recorded.items[i];
        if (far.tables.count == 0 || far.period <= last_kept) {
            continue;
        }
        const arena_t mark = call->arena;
        TRY(job_progress(purge->job, "removing empty periods", *removed, -1));
        bool is_removed;
        TRY(remove_if_empty(purge, &far, &is_removed));
        *removed += is_removed ? 1 : 0;
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

status_t far_periods_remove_empty(purge_t *purge, coming_t ahead)
{
    int64_t removed = 0;
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        const int32_t last_kept = period_of(unit, purge->now) + ahead.periods[unit] - 1;
        TRY(remove_empty_after(purge, unit, last_kept, &removed));
    }
    doc_append_count(purge->job->report, "empty_periods", removed);
    return STATUS_OK;
}
