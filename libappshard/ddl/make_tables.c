#include "ddl/make_tables.h"

#include "base/clock.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/periods.h"
#include "catalog/provision.h"
#include "catalog/provisioned.h"

enum { PROVISION_BATCH_SIZE = 16 };

/* One period of one table. A table without periods has just one. */
typedef struct {
    const table_t *table;
    int32_t period;
    size_t existing;
    size_t wanted; /* All its collections if it is a coming one, and otherwise 0. */
} table_period_t;

typedef VEC(table_period_t) table_periods_t;

static table_period_t *find_or_add_period(arena_t *arena, table_periods_t *periods,
                                          const table_t *table, int32_t period)
{
    for (size_t i = periods->count; i-- > 0;) {
        if (periods->items[i].table == table && periods->items[i].period == period) {
            return &periods->items[i];
        }
    }
    VEC_PUSH(arena, *periods, ((table_period_t){.table = table, .period = period}));
    return &periods->items[periods->count - 1];
}

static int32_t present_period(const table_t *table)
{
    return table->period == PERIOD_NONE ? 0 : period_of(table->period, clock_wall_milliseconds());
}

/* The coming periods are first, and the nearest first among them. */
static status_t list_periods(call_t *call, const tables_t *tables, coming_t coming,
                             table_periods_t *periods)
{
    int32_t most = 0;
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        most = BSON_MAX(most, coming.periods[unit]);
    }
    for (int32_t distance = 0; distance < most; distance++) {
        VEC_EACH (t, *tables) {
            const table_t *table = tables->items[t];
            if (distance < coming.periods[table->period]) {
                find_or_add_period(&call->arena, periods, table, present_period(table) + distance)
                    ->wanted = table_collections_per_period(table);
            }
        }
    }
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    VEC_EACH (t, *tables) {
        const partitions_t existing = inventory_select(call, tables->items[t], &names).partitions;
        VEC_EACH (i, existing) {
            find_or_add_period(&call->arena, periods, tables->items[t], existing.items[i].period)
                ->existing++;
        }
    }
    return STATUS_OK;
}

static int64_t count_absent(const table_period_t *period)
{
    return period->wanted > 0 ? (int64_t)(period->wanted - period->existing) : 0;
}

static status_t check_open_files(call_t *call, const table_period_t *periods, size_t count)
{
    int64_t collections = 0;
    int64_t files = 0;
    for (size_t i = 0; i < count; i++) {
        const table_t *table = periods[i].table;
        const int64_t absent = count_absent(&periods[i]);
        collections += absent;
        files += absent * open_files_per_collection(call, catalog_layout_of(call, table), table);
    }
    return open_files_check(call, collections, files);
}

static status_t provision_period(call_t *call, table_work_t *work, const table_period_t *period,
                                 const destination_refs_t *all, int64_t total)
{
    conform_t conform = work->conform;
    conform.makes_absent = period->wanted > 0;
    destination_refs_t batch = {0};
    TRY(check_open_files(call, period, 1));
    VEC_EACH (i, *all) {
        if (conform.makes_absent || all->items[i]->has_uuid) {
            VEC_PUSH(&call->arena, batch, all->items[i]);
        }
        if (batch.count == PROVISION_BATCH_SIZE || (batch.count > 0 && i + 1 == all->count)) {
            TRY(work->progress ? work->progress(work->context, work->collections, total)
                               : STATUS_OK);
            TRY(provision_conform(call, &batch, conform));
            work->collections += (int64_t)batch.count;
            batch.count = 0;
        }
    }
    work->created += count_absent(period);
    return STATUS_OK;
}

/* Adds the period's digest, if its collections are known to have their definition afterwards. */
static status_t check_period(call_t *call, table_work_t *work, const table_period_t *period,
                             int64_t total, list_t *digests)
{
    const arena_t mark = call->arena;
    const destination_refs_t all = destinations_of_period(call, period->table, period->period);
    TRY(destinations_read_uuids(call, &all));
    const bson_t *building = work->conform.building;
    const bool is_vouched =
        work->scope != CHECK_ALL && count_absent(period) == 0 &&
        record_has_digest(catalog_record(call), provisioned_digest(call, &all, building));
    const bool is_checked = !is_vouched && (work->scope != CHECK_ONLY_COMING || period->wanted > 0);
    if (is_checked) {
        TRY(provision_period(call, work, period, &all, total));
    }
    if (is_vouched || is_checked) {
        list_add_value(digests,
                       &(bson_value_t){.value_type = BSON_TYPE_INT64,
                                       .value.v_int64 = provisioned_digest(call, &all, building)});
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

static status_t record_present_periods(call_t *call, const table_periods_t *periods)
{
    VEC_EACH (i, *periods) {
        const table_period_t *period = &periods->items[i];
        if (period->wanted > 0 && period->period == present_period(period->table)) {
            TRY(periods_add(call, period->table,
                            &(partitions_t){&(partition_t){.period = period->period}, 1, 1}));
        }
    }
    return STATUS_OK;
}

status_t make_tables(call_t *call, table_work_t *work)
{
    const arena_t mark = call->arena;
    const record_t *record = catalog_record(call);
    const bool are_in_use = work->tables.count == 0;
    const tables_t tables =
        are_in_use ? layout_tables_from(&call->arena, catalog_layout(call), 0) : work->tables;
    const bool checks_all = work->scope != CHECK_ONLY_COMING;
    table_periods_t periods = {0};
    TRY(list_periods(call, &tables, work->coming, &periods));
    TRY(check_open_files(call, periods.items, checks_all ? periods.count : 0));
    TRY(checks_all ? record_present_periods(call, &periods) : STATUS_OK);
    int64_t total = 0;
    VEC_EACH (i, periods) {
        total += (int64_t)periods.items[i].existing + count_absent(&periods.items[i]);
    }
    list_t digests = list_new(&call->arena);
    status_t status = STATUS_OK;
    VEC_EACH (i, periods) {
        /* The digests are stored after a lack of files too, so that the next run goes on. */
        const bool is_skipped = status && periods.items[i].wanted > 0;
        const status_t checked =
            is_skipped ? STATUS_OK : check_period(call, work, &periods.items[i], total, &digests);
        TRY(checks_all ? checked : STATUS_OK);
        status = status ? status : checked;
    }
    /* The tables that a migration builds get their digests after its switch. */
    if (are_in_use && record_exists(record)) {
        TRY(record_set_digests(call, record, digests.doc, checks_all));
    }
    arena_rewind(&call->arena, &mark);
    return status;
}
