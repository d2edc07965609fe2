#include "catalog/admission.h"

#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/periods.h"

static bool is_stray(const call_t *call, period_unit_t unit, int32_t period)
{
    const layout_t *layout = catalog_layout(call);
    const period_window_t window = layout_window(layout, unit, clock_wall_milliseconds());
    return period > window.last ||
           (period != PERIOD_UNDATED && period < window.first && layout->retain_seconds > 0);
}

static bool has_room_for_strays(const call_t *call, int64_t strays)
{
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        const periods_t *recorded = &catalog_record(call)->periods[unit];
        VEC_EACH (i, *recorded) {
            strays += is_stray(call, unit, recorded->items[i]);
        }
    }
    return strays <= catalog_layout(call)->max_stray_periods;
}

static bool is_admitted(const admission_t *admission, period_unit_t unit, int32_t period)
{
    const partitions_t *admitted = &admission->partitions[unit];
    for (size_t i = admitted->count; i-- > 0;) {
        if (admitted->items[i].period == period) {
            return true;
        }
    }
    return false;
}

status_t admission_add(call_t *call, admission_t *admission, const table_t *table, int32_t period)
{
    TRY(periods_check_not_leaving(call, table->period, period, &admission->has_waited_for_purge));
    const layout_t *layout = catalog_layout(call);
    if (catalog_has_period(call, table, period) ||
        layout_window_has(layout, table, period, clock_wall_milliseconds()) ||
        is_admitted(admission, table->period, period)) {
        return STATUS_OK;
    }
    const bool adds_stray = is_stray(call, table->period, period);
    if (adds_stray && !has_room_for_strays(call, admission->strays + 1)) {
        char label[PERIOD_LABEL_BYTES];
        period_label(table->period, period, label);
        return status_refusal(
            call, APPSHARD_ERROR_KEY,
            "the period %s has expired or is over a week ahead, and %s has %" PRIu32
            " such periods already; mend the date in \"%s\", purge, or raise "
            "max_stray_periods",
            label, call_logical_namespace(call), layout->max_stray_periods, table->time_field);
    }
    if (!admission->has_read_server) {
        admission->server = open_files_read(call);
        admission->has_read_server = true;
    }
    int64_t files = admission->files;
    VEC_EACH (t, layout->tables) {
        if (layout->tables.items[t].period == table->period) {
            files += open_files_per_collection(call, layout, &layout->tables.items[t]);
        }
    }
    TRY(open_files_check_outside_window(call, &admission->server, files));
    admission->files = files;
    admission->strays += adds_stray;
    VEC_PUSH(&call->arena, admission->partitions[table->period], (partition_t){.period = period});
    return STATUS_OK;
}

status_t admission_record(call_t *call, const admission_t *admission)
{
    for (period_unit_t unit = PERIOD_HOUR; admission->strays > 0 && unit <= PERIOD_MONTH; unit++) {
        status_t status =
            admission->partitions[unit].count > 0 ? status_overtaken(call) : STATUS_OK;
        for (retry_t retry = {0}; status_is(status, FAILURE_OVERTAKEN);) {
            TRY(record_retry_after_change(call, &retry));
            TRY(catalog_register(call));
            int64_t strays = 0;
            VEC_EACH (i, admission->partitions[unit]) {
                const int32_t period = admission->partitions[unit].items[i].period;
                strays += is_stray(call, unit, period) &&
                          !record_has_period(catalog_record(call), unit, period);
            }
            if (strays > 0 && !has_room_for_strays(call, strays)) {
                return status_overtaken(call);
            }
            status = periods_add_if_none_other(call, &(table_t){.period = unit},
                                               &admission->partitions[unit]);
        }
        TRY(status);
    }
    return STATUS_OK;
}
