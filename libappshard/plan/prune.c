/* Narrows each axis of a table by the conditions of a filter. plan/prune.h has the guarantee. */
#include "plan/prune.h"

#include "base/doc.h"
#include "plan/condition.h"
#include "plan/prune_ranges.h"

#include <assert.h>

static_assert((int)MAX_BUCKETS <= BITSET_BITS && MAX_SPLIT_VALUES + 1 <= BITSET_BITS,
              "a bitset must hold every bucket, and every split value with `other`");

static prune_result_t everything(const table_t *table)
{
    prune_result_t pruned = {
        .first_period = PERIOD_UNDATED + 1, .last_period = INT32_MAX, .undated = true};
    bitset_add_range(&pruned.buckets, 0, table_bucket_count(table) - 1);
    bitset_add_range(&pruned.values, 0, table_value_count(table) - 1);
    return pruned;
}

/* A union starts from this. It has no match that could lack the key, so it counts as keyed. */
static prune_result_t nothing(void)
{
    return (prune_result_t){
        .first_period = INT32_MAX, .last_period = PERIOD_UNDATED + 1, .keyed = true};
}

static void intersect(prune_result_t *pruned, const prune_result_t *other)
{
    bitset_intersect(&pruned->buckets, &other->buckets);
    bitset_intersect(&pruned->values, &other->values);
    pruned->first_period = BSON_MAX(pruned->first_period, other->first_period);
    pruned->last_period = BSON_MIN(pruned->last_period, other->last_period);
    pruned->undated = pruned->undated && other->undated;
    pruned->keyed = pruned->keyed || other->keyed;
}

static void include_periods(prune_result_t *pruned, int32_t first, int32_t last)
{
    if (first <= last) {
        pruned->first_period = BSON_MIN(pruned->first_period, first);
        pruned->last_period = BSON_MAX(pruned->last_period, last);
    }
}

static void unite(prune_result_t *pruned, const prune_result_t *other)
{
    bitset_unite(&pruned->buckets, &other->buckets);
    bitset_unite(&pruned->values, &other->values);
    include_periods(pruned, other->first_period, other->last_period);
    pruned->undated = pruned->undated || other->undated;
    pruned->keyed = pruned->keyed && other->keyed;
}

/* Returns the buckets that have one of the digits in this key field. With the counts 4, 4, the
 * digit 1 gives the buckets 4 to 7 in the first field, and 1, 5, 9 and 13 in the second. */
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
                         prune_result_t *pruned)
{
    /* A hash keeps no order, so a range says nothing. Nor does a later field with one bucket. */
    if (!condition_has_points(condition) || (field > 0 && table->counts.items[field] == 1)) {
        return;
    }
    bitset_t digits = {0};
    bson_value_t point;
    for (uint32_t position = 0; condition_next_point(condition, &position, &point);) {
        bitset_add(&digits, place_digit(table, field, &point));
    }
    const bitset_t buckets = buckets_with_digits(table, field, &digits);
    bitset_intersect(&pruned->buckets, &buckets);
    pruned->keyed = true;
}

static void prune_values(const table_t *table, const condition_t *condition, prune_result_t *pruned)
{
    if (!condition_has_points(condition)) {
        return;
    }
    bitset_t values = {0};
    bson_value_t point;
    for (uint32_t position = 0; condition_next_point(condition, &position, &point);) {
        bitset_add(&values, place_split_value(table, &point));
    }
    bitset_intersect(&pruned->values, &values);
}

/* Adds the periods in which a comparison with the value can match. A date matches only dates, and
 * any other value matches only undated documents. */
static void include_time(const table_t *table, condition_kind_t kind, const bson_value_t *value,
                         prune_result_t *allowed)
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
    const bool downward = kind == CONDITION_BELOW || kind == CONDITION_AT_MOST;
    const bool upward = kind == CONDITION_ABOVE || kind == CONDITION_AT_LEAST;
    include_periods(allowed, downward ? PERIOD_UNDATED + 1 : period, upward ? INT32_MAX : period);
}

static void prune_periods(const table_t *table, const condition_t *condition,
                          prune_result_t *pruned)
{
    prune_result_t allowed = nothing();
    allowed.buckets = pruned->buckets;
    allowed.values = pruned->values;
    allowed.keyed = false;
    if (condition_has_points(condition)) {
        bson_value_t point;
        for (uint32_t position = 0; condition_next_point(condition, &position, &point);) {
            include_time(table, CONDITION_EQUAL, &point, &allowed);
        }
    } else {
        include_time(table, condition->kind, &condition->value, &allowed);
    }
    intersect(pruned, &allowed);
}

static void prune_by_condition(const table_t *table, const condition_t *condition,
                               prune_result_t *pruned)
{
    VEC_EACH (field, table->key) {
        if (strcmp(condition->path, table->key.items[field]) != 0) {
            continue;
        }
        if (table->method == METHOD_RANGES) {
            /* prune_ranges() has narrowed the buckets already. */
            pruned->keyed = pruned->keyed || field == 0;
        } else {
            prune_hashed(table, field, condition, pruned);
        }
    }
    if (table->split_field && strcmp(condition->path, table->split_field) == 0) {
        prune_values(table, condition, pruned);
    }
    if (table->time_field && strcmp(condition->path, table->time_field) == 0) {
        prune_periods(table, condition, pruned);
    }
}

prune_result_t prune_table(arena_t *arena, const table_t *table, const bson_t *filter,
                           bool collated)
{
    prune_result_t pruned = everything(table);
    if (!table_is_partitioned(table)) {
        return pruned;
    }
    const arena_t mark = *arena;
    const conjunction_t conjunction = conjunction_of(arena, filter, collated);
    if (table->method == METHOD_RANGES) {
        pruned.buckets = prune_ranges(table, &conjunction);
    }
    VEC_EACH (i, conjunction.conditions) {
        prune_by_condition(table, &conjunction.conditions.items[i], &pruned);
    }
    VEC_EACH (i, conjunction.alternatives) {
        prune_result_t any = nothing();
        DOC_EACH (branch, conjunction.alternatives.items[i]) {
            const prune_result_t pruned_branch =
                prune_table(arena, table, iter_doc(arena, &branch), collated);
            unite(&any, &pruned_branch);
        }
        intersect(&pruned, &any);
    }
    arena_rewind(arena, &mark);
    return pruned;
}

static bool has_period(const prune_result_t *pruned, int32_t period)
{
    if (period == PERIOD_UNDATED) {
        return pruned->undated;
    }
    return period >= pruned->first_period && period <= pruned->last_period;
}

static periods_t kept_periods(arena_t *arena, const table_t *table, const prune_result_t *pruned,
                              const periods_t *periods)
{
    periods_t kept = {0};
    if (table->period == PERIOD_NONE) {
        VEC_PUSH(arena, kept, 0);
        return kept;
    }
    VEC_EACH (i, *periods) {
        if (has_period(pruned, periods->items[i])) {
            VEC_PUSH(arena, kept, periods->items[i]);
        }
    }
    return kept;
}

partitions_t pruned_partitions(arena_t *arena, const table_t *table, const prune_result_t *pruned,
                               const periods_t *periods)
{
    const periods_t kept = kept_periods(arena, table, pruned, periods);
    partitions_t partitions = {0};
    BITSET_EACH (value, &pruned->values) {
        VEC_EACH (i, kept) {
            BITSET_EACH (bucket, &pruned->buckets) {
                const partition_t partition = {(uint16_t)value, (uint16_t)bucket, kept.items[i]};
                VEC_PUSH(arena, partitions, partition);
            }
        }
    }
    return partitions;
}

bool pruned_within_periods(const prune_result_t *pruned, const periods_t *periods)
{
    const int64_t dated = BSON_MAX((int64_t)pruned->last_period - pruned->first_period + 1, 0);
    const int64_t wanted = dated + (pruned->undated ? 1 : 0);
    int64_t present = 0;
    VEC_EACH (i, *periods) {
        if (has_period(pruned, periods->items[i])) {
            present++;
        }
    }
    return present == wanted;
}

uint32_t pruned_partitions_per_period(const prune_result_t *pruned)
{
    return bitset_count(&pruned->buckets) * bitset_count(&pruned->values);
}

bool pruned_has_every_bucket(const table_t *table, const prune_result_t *pruned)
{
    const uint32_t count = table_bucket_count(table);
    return count > 1 && bitset_count(&pruned->buckets) == count;
}
