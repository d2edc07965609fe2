#include "plan/prune.h"

#include "base/doc.h"
#include "plan/condition.h"
#include "plan/prune_ranges.h"

static reach_t everything(const table_t *table)
{
    reach_t reach = {.first_period = PERIOD_UNDATED + 1, .last_period = INT32_MAX, .undated = true};
    bitset_add_range(&reach.buckets, 0, table_bucket_count(table) - 1);
    bitset_add_range(&reach.values, 0, table_value_count(table) - 1);
    return reach;
}

static reach_t nothing(void)
{
    return (reach_t){.first_period = INT32_MAX, .last_period = PERIOD_UNDATED + 1, .keyed = true};
}

static void intersect(reach_t *reach, const reach_t *other)
{
    bitset_intersect(&reach->buckets, &other->buckets);
    bitset_intersect(&reach->values, &other->values);
    reach->first_period = BSON_MAX(reach->first_period, other->first_period);
    reach->last_period = BSON_MIN(reach->last_period, other->last_period);
    reach->undated = reach->undated && other->undated;
    reach->keyed = reach->keyed || other->keyed;
}

static void include_periods(reach_t *reach, int32_t first, int32_t last)
{
    if (first <= last) {
        reach->first_period = BSON_MIN(reach->first_period, first);
        reach->last_period = BSON_MAX(reach->last_period, last);
    }
}

static void unite(reach_t *reach, const reach_t *other)
{
    bitset_unite(&reach->buckets, &other->buckets);
    bitset_unite(&reach->values, &other->values);
    include_periods(reach, other->first_period, other->last_period);
    reach->undated = reach->undated || other->undated;
    reach->keyed = reach->keyed && other->keyed;
}

static bitset_t buckets_with_digits(const table_t *table, size_t field, const bitset_t *digits)
{
    const uint32_t count = table->counts.items[field];
    const uint32_t total = table_bucket_count(table);
    if (count == total) {
        return *digits;
    }
    uint32_t stride = 1;
    for (size_t later = field + 1; later < table->counts.count; later++) {
        stride *= table->counts.items[later];
    }
    bitset_t buckets = {0};
    BITSET_EACH (digit, digits) {
        for (uint32_t first = digit * stride; first < total; first += stride * count) {
            bitset_add_range(&buckets, first, first + stride - 1);
        }
    }
    return buckets;
}

static void prune_hashed(const table_t *table, size_t field, const condition_t *condition,
                         reach_t *reach)
{
    if (!condition_has_points(condition) || (field > 0 && table->counts.items[field] == 1)) {
        return;
    }
    bitset_t digits = {0};
    bson_value_t point;
    for (uint32_t position = 0; condition_next_point(condition, &position, &point);) {
        bitset_add(&digits, place_digit(table, field, &point));
    }
    const bitset_t buckets = buckets_with_digits(table, field, &digits);
    bitset_intersect(&reach->buckets, &buckets);
    reach->keyed = true;
}

static void prune_values(const table_t *table, const condition_t *condition, reach_t *reach)
{
    if (!condition_has_points(condition)) {
        return;
    }
    bitset_t values = {0};
    bson_value_t point;
    for (uint32_t position = 0; condition_next_point(condition, &position, &point);) {
        bitset_add(&values, place_split_value(table, &point));
    }
    bitset_intersect(&reach->values, &values);
}

/* A date matches only dates, and any other value only the undated. */
static void include_time(const table_t *table, condition_kind_t kind, const bson_value_t *value,
                         reach_t *allowed)
{
    if (value->value_type != BSON_TYPE_DATE_TIME) {
        allowed->undated = true;
        return;
    }
    int64_t time = value->value.v_datetime;
    if (kind == CONDITION_ABOVE && time < INT64_MAX) {
        time++;
    } else if (kind == CONDITION_BELOW && time > INT64_MIN) {
        time--;
    }
    const int32_t period = period_of(table->period, time);
    include_periods(
        allowed, kind == CONDITION_BELOW || kind == CONDITION_AT_MOST ? PERIOD_UNDATED + 1 : period,
        kind == CONDITION_ABOVE || kind == CONDITION_AT_LEAST ? INT32_MAX : period);
}

static void prune_periods(const table_t *table, const condition_t *condition, reach_t *reach)
{
    reach_t allowed = nothing();
    allowed.buckets = reach->buckets;
    allowed.values = reach->values;
    allowed.keyed = false;
    if (condition_has_points(condition)) {
        bson_value_t point;
        for (uint32_t position = 0; condition_next_point(condition, &position, &point);) {
            include_time(table, CONDITION_EQUAL, &point, &allowed);
        }
    } else {
        include_time(table, condition->kind, &condition->value, &allowed);
    }
    intersect(reach, &allowed);
}

static void prune(const table_t *table, const condition_t *condition, reach_t *reach)
{
    VEC_EACH (field, table->key) {
        if (strcmp(condition->path, table->key.items[field]) != 0) {
            continue;
        }
        if (table->method == METHOD_RANGES) {
            reach->keyed = reach->keyed || field == 0;
        } else {
            prune_hashed(table, field, condition, reach);
        }
    }
    if (table->split_field && strcmp(condition->path, table->split_field) == 0) {
        prune_values(table, condition, reach);
    }
    if (table->time_field && strcmp(condition->path, table->time_field) == 0) {
        prune_periods(table, condition, reach);
    }
}

reach_t reach_of(scratch_t *scratch, const table_t *table, const bson_t *filter, bool collated)
{
    reach_t reach = everything(table);
    if (!table_is_split(table)) {
        return reach;
    }
    const scratch_t mark = *scratch;
    const conjunction_t all = conjunction_of(scratch, filter, collated);
    if (table->method == METHOD_RANGES) {
        reach.buckets = ranges_reach(table, &all);
    }
    VEC_EACH (i, all.conditions) {
        prune(table, &all.conditions.items[i], &reach);
    }
    VEC_EACH (i, all.alternatives) {
        reach_t any = nothing();
        DOC_EACH (branch, all.alternatives.items[i]) {
            const reach_t branch_reach =
                reach_of(scratch, table, iter_doc(scratch, &branch), collated);
            unite(&any, &branch_reach);
        }
        intersect(&reach, &any);
    }
    scratch_rewind(scratch, &mark);
    return reach;
}

static bool has_period(const reach_t *reach, int32_t period)
{
    return period == PERIOD_UNDATED ? reach->undated
                                    : period >= reach->first_period && period <= reach->last_period;
}

static periods_t reached_periods(scratch_t *scratch, const table_t *table, const reach_t *reach,
                                 const periods_t *periods)
{
    periods_t reached = {0};
    if (table->period == PERIOD_NONE) {
        VEC_PUSH(scratch, reached, 0);
        return reached;
    }
    VEC_EACH (i, *periods) {
        if (has_period(reach, periods->items[i])) {
            VEC_PUSH(scratch, reached, periods->items[i]);
        }
    }
    return reached;
}

cells_t reach_cells(scratch_t *scratch, const table_t *table, const reach_t *reach,
                    const periods_t *periods)
{
    const periods_t reached = reached_periods(scratch, table, reach, periods);
    cells_t cells = {0};
    BITSET_EACH (value, &reach->values) {
        VEC_EACH (i, reached) {
            BITSET_EACH (bucket, &reach->buckets) {
                const cell_t cell = {(uint16_t)value, (uint16_t)bucket, reached.items[i]};
                VEC_PUSH(scratch, cells, cell);
            }
        }
    }
    return cells;
}

bool reach_within_periods(const reach_t *reach, const periods_t *periods)
{
    int64_t missing = BSON_MAX((int64_t)reach->last_period - reach->first_period + 1, 0) +
                      (reach->undated ? 1 : 0);
    VEC_EACH (i, *periods) {
        missing -= has_period(reach, periods->items[i]) ? 1 : 0;
    }
    return missing == 0;
}

bool reach_has_every_bucket(const table_t *table, const reach_t *reach)
{
    const uint32_t count = table_bucket_count(table);
    return count > 1 && bitset_count(&reach->buckets) == count;
}
