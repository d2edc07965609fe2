#include "admin/make_tables.h"

#include "base/clock.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/provision.h"
#include "catalog/provisioned.h"
#include "catalog/record_update.h"

enum { PROVISION_BATCH_SIZE = 16 };

/* One period of one table. A table without periods has just one. */
typedef struct {
    const table_t *table;
    int32_t period;
    bool is_coming; /* It is the present one or one ahead, whose absent collections are made. */
    size_t existing;
    bool is_complete; /* All its collections exist, and the record has their digest. */
} table_period_t;

typedef struct {
    const job_t *job;
    call_t *call;
    const record_t *record; /* The record as it was before any of the work. */
    int64_t now;
    VEC(table_period_t) periods; /* The coming ones are first, and the nearest first among them. */
    list_t digests;
    made_collections_t *made;
    int64_t expected; /* What `made->collections` will come to, or -1. */
} maker_t;

/* ---- Which periods ---- */

static int32_t present_period(const maker_t *maker, const table_t *table)
{
    return table->period == PERIOD_NONE ? 0 : period_of(table->period, maker->now);
}

static void add_coming_periods(maker_t *maker, const tables_t *tables, ahead_t ahead)
{
    const int32_t farthest = BSON_MAX(ahead.periods[PERIOD_HOUR], ahead.periods[PERIOD_DAY]);
    for (int32_t distance = 0; distance <= farthest; distance++) {
        VEC_EACH (t, *tables) {
            const table_t *table = tables->items[t];
            const table_period_t coming = {.table = table,
                                           .period = present_period(maker, table) + distance,
                                           .is_coming = true};
            if (distance <= ahead.periods[table->period]) {
                VEC_PUSH(&maker->call->arena, maker->periods, coming);
            }
        }
    }
}

static table_period_t *find_or_add_period(maker_t *maker, const table_t *table, int32_t period)
{
    for (size_t i = maker->periods.count; i-- > 0;) {
        if (maker->periods.items[i].table == table && maker->periods.items[i].period == period) {
            return &maker->periods.items[i];
        }
    }
    const table_period_t other = {.table = table, .period = period};
    VEC_PUSH(&maker->call->arena, maker->periods, other);
    return &maker->periods.items[maker->periods.count - 1];
}

static status_t maker_start(maker_t *maker, const job_t *job, const tables_t *tables, ahead_t ahead,
                            made_collections_t *made)
{
    call_t *call = job->call;
    *made = (made_collections_t){0};
    *maker = (maker_t){.job = job,
                       .call = call,
                       .record = catalog_record(call),
                       .now = clock_wall_milliseconds(),
                       .digests = list_new(&call->arena),
                       .made = made,
                       .expected = -1};
    add_coming_periods(maker, tables, ahead);
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    VEC_EACH (t, *tables) {
        const partitions_t existing = inventory_select(call, tables->items[t], &names).partitions;
        VEC_EACH (i, existing) {
            find_or_add_period(maker, tables->items[t], existing.items[i].period)->existing++;
        }
    }
    return STATUS_OK;
}

static int64_t count_to_create(const table_period_t *period)
{
    if (!period->is_coming) {
        return 0;
    }
    return (int64_t)(table_collections_per_period(period->table) - period->existing);
}

/* ---- Making them ---- */

static status_t check_open_files(call_t *call, const table_period_t *periods, size_t count)
{
    int64_t collections = 0;
    int64_t files = 0;
    for (size_t i = 0; i < count; i++) {
        const table_t *table = periods[i].table;
        const int64_t absent = count_to_create(&periods[i]);
        collections += absent;
        files += absent * open_files_per_collection(call, catalog_layout_of(call, table), table);
    }
    return open_files_check(call, collections, files);
}

static void add_digest(maker_t *maker, int64_t digest)
{
    list_add_value(&maker->digests,
                   &(bson_value_t){.value_type = BSON_TYPE_INT64, .value.v_int64 = digest});
}

/* Provisions the period's existing collections, and the absent ones too if it is a coming one. */
static status_t provision_period(maker_t *maker, const table_period_t *period)
{
    call_t *call = maker->call;
    const arena_t mark = call->arena;
    const destination_refs_t all = destinations_of_period(call, period->table, period->period);
    if (!period->is_coming) {
        TRY(destinations_read_uuids(call, &all));
    }
    destinations_t wanted = {0};
    VEC_EACH (i, all) {
        if (period->is_coming || all.items[i]->has_uuid) {
            VEC_PUSH(&call->arena, wanted, *all.items[i]);
        }
    }
    for (size_t done = 0; done < wanted.count; done += PROVISION_BATCH_SIZE) {
        const size_t count = BSON_MIN(wanted.count - done, (size_t)PROVISION_BATCH_SIZE);
        TRY(job_progress(maker->job, "making collections", maker->made->collections,
                         maker->expected));
        TRY(provision(call, wanted.items + done, count, PROVISION_REINDEX));
        maker->made->collections += (int64_t)count;
    }
    maker->made->created += count_to_create(period);
    destination_refs_t provisioned = {0};
    VEC_EACH (i, wanted) {
        VEC_PUSH(&call->arena, provisioned, &wanted.items[i]);
    }
    if (provisioned.count > 0) {
        add_digest(maker, provisioned_digest(call, &provisioned));
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

/* The tables that a reshard builds get their digests after its switch. */
static status_t store_digests(const maker_t *maker)
{
    if (record_is_resharding(maker->record)) {
        return STATUS_OK;
    }
    return record_set_digests(maker->call, maker->record, maker->digests.doc);
}

status_t make_tables(const job_t *job, const tables_t *tables, ahead_t ahead,
                     made_collections_t *made)
{
    call_t *call = job->call;
    const arena_t mark = call->arena;
    maker_t maker;
    TRY(maker_start(&maker, job, tables, ahead, made));
    TRY(check_open_files(call, maker.periods.items, maker.periods.count));
    maker.expected = 0;
    VEC_EACH (i, maker.periods) {
        const table_period_t *period = &maker.periods.items[i];
        maker.expected += (int64_t)period->existing + count_to_create(period);
    }
    VEC_EACH (t, *tables) {
        TRY(record_add_period(call, tables->items[t], present_period(&maker, tables->items[t])));
    }
    VEC_EACH (i, maker.periods) {
        TRY(provision_period(&maker, &maker.periods.items[i]));
    }
    TRY(store_digests(&maker));
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

/* Carries the period's digest over if the record has it. */
static status_t keep_digest(maker_t *maker, const table_period_t *period, bool *is_kept)
{
    call_t *call = maker->call;
    *is_kept = false;
    if (!maker->record->digests || period->existing == 0) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    const destination_refs_t all = destinations_of_period(call, period->table, period->period);
    TRY(destinations_read_uuids(call, &all));
    const int64_t digest = provisioned_digest(call, &all);
    arena_rewind(&call->arena, &mark);
    *is_kept = record_has_digest(maker->record, digest);
    if (*is_kept) {
        add_digest(maker, digest);
    }
    return STATUS_OK;
}

static status_t provision_incomplete_periods(maker_t *maker)
{
    VEC_EACH (i, maker->periods) {
        const table_period_t *period = &maker->periods.items[i];
        if (period->is_complete || !period->is_coming || period->table->period == PERIOD_NONE) {
            continue;
        }
        TRY(check_open_files(maker->call, period, 1));
        TRY(provision_period(maker, period));
    }
    return STATUS_OK;
}

status_t make_coming_periods(const job_t *job, ahead_t ahead, made_collections_t *made)
{
    call_t *call = job->call;
    const tables_t tables = layout_tables_from(&call->arena, catalog_layout(call), 0);
    maker_t maker;
    TRY(maker_start(&maker, job, &tables, ahead, made));
    VEC_EACH (i, maker.periods) {
        table_period_t *period = &maker.periods.items[i];
        bool is_kept;
        TRY(keep_digest(&maker, period, &is_kept));
        period->is_complete = is_kept && count_to_create(period) == 0;
    }
    /* The digests are stored after a failure too, so that the next run goes on from here. */
    const status_t status = provision_incomplete_periods(&maker);
    TRY(store_digests(&maker));
    return status;
}

status_t reprovision_collections(call_t *call, const collection_set_t *collections)
{
    VEC_EACH (i, collections->partitions) {
        const partition_t partition = collections->partitions.items[i];
        destination_t destination = destination_of(call, collections->table, partition);
        TRY(record_add_period(call, collections->table, partition.period));
        TRY(provision(call, &destination, 1, PROVISION_REINDEX));
    }
    return STATUS_OK;
}
