#include "catalog/catalog.h"

#include "base/invariant.h"
#include "base/lock.h"
#include "layout/names.h"

void catalog_release(catalog_t *catalog)
{
    if (!catalog) {
        return;
    }
    global_lock();
    INVARIANT(catalog->references > 0);
    catalog->references--;
    const bool was_last = catalog->references == 0;
    global_unlock();
    if (was_last) {
        arena_free(&catalog->arena);
        bson_free(catalog);
    }
}

bool catalog_same_revision(const catalog_t *earlier, const catalog_t *later)
{
    return record_same_epoch(&earlier->record, &later->record) &&
           earlier->record.revision == later->record.revision;
}

bool catalog_same_places(const catalog_t *earlier, const catalog_t *later)
{
    if (earlier == later) {
        return true;
    }
    if (earlier->record.switches != later->record.switches ||
        earlier->layout.is_plain != later->layout.is_plain) {
        return false;
    }
    /* The first record stores the layout that a call without a record uses. */
    if (!record_exists(&earlier->record) || !record_exists(&later->record)) {
        return true;
    }
    return bson_equal(earlier->record.tables, later->record.tables);
}

static const catalog_t *catalog_of(const call_t *call)
{
    INVARIANT(call->catalog);
    return call->catalog;
}

const layout_t *catalog_layout(const call_t *call)
{
    return &catalog_of(call)->layout;
}

const layout_t *catalog_layout_of(const call_t *call, const table_t *table)
{
    if (table->state == TABLE_BUILDING && catalog_is_resharding(call)) {
        return &catalog_of(call)->next_layout;
    }
    return catalog_layout(call);
}

const table_t *catalog_log(const call_t *call)
{
    return layout_log(catalog_layout(call));
}

const record_t *catalog_record(const call_t *call)
{
    return &catalog_of(call)->record;
}

deployment_t catalog_deployment(const call_t *call)
{
    return catalog_of(call)->server.deployment;
}

bool catalog_is_resharding(const call_t *call)
{
    return record_is_resharding(catalog_record(call));
}

bool catalog_uses_transactions(const call_t *call)
{
    return call->catalog->server.has_transactions &&
           (layout_spans_collections(catalog_layout(call)) || catalog_is_resharding(call));
}

bool catalog_is_plain(const call_t *call)
{
    return catalog_layout(call)->is_plain;
}

plan_input_t catalog_plan_input(const call_t *call)
{
    const layout_t *layout = catalog_layout(call);
    return (plan_input_t){.layout = layout,
                          .opened = layout_table(layout, call->target.table),
                          .default_collation =
                              doc_has_collation(catalog_record(call)->schema.options)};
}

const periods_t *catalog_periods(const call_t *call, const table_t *table)
{
    return &catalog_record(call)->periods[table->period];
}

bool catalog_has_period(const call_t *call, const table_t *table, int32_t period)
{
    return table->period == PERIOD_NONE ||
           record_has_period(catalog_record(call), table->period, period);
}

const char *catalog_partition_name(call_t *call, const table_t *table, partition_t partition)
{
    return partition_name(&call->arena, call_logical(call), table, partition);
}

bool catalog_table_has_name(const call_t *call, const table_t *table, const char *name)
{
    partition_t partition;
    return name_is_partition(name, call_logical(call), table, &partition);
}
