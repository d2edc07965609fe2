/* A filter allows spans of keys, and a span reaches the buckets between its two edges. With the
 * bounds ["eu", 100] and ["us"], the filter {region: "eu", n: {$gte: 100}} is the span from just
 * before ["eu", 100] to the end of the numbers under "eu": bucket 1 alone. */
#include "plan/prune_ranges.h"

#include "layout/order.h"

/* An edge is a place between keys: just before, or just after, all keys that start with the prefix.
 * With `whole_rank`, the prefix's last value stands for every value of its kind. */
typedef struct {
    const tuple_t *prefix;
    bool after;
    bool whole_rank;
} edge_t;

/* The result is negative when the bound lies before the edge, and zero when it lies exactly on
 * it. */
static int bound_against_edge(const tuple_t *bound, const edge_t *edge)
{
    const tuple_t *prefix = edge->prefix;
    for (size_t i = 0; i < prefix->count; i++) {
        if (i == bound->count) {
            return -1;
        }
        int order;
        if (edge->whole_rank && i + 1 == prefix->count) {
            order = (int)value_rank(&bound->values[i]) - (int)value_rank(&prefix->values[i]);
        } else {
            order = value_compare(&bound->values[i], &prefix->values[i]);
        }
        if (order != 0) {
            return order;
        }
    }
    if (edge->after) {
        return -1;
    }
    return !edge->whole_rank && bound->count == prefix->count ? 0 : 1;
}

/* Returns the bucket of the keys just above a lower edge, or just below an upper one. */
static uint32_t bucket_at(const table_t *table, edge_t edge, bool lower)
{
    size_t low = 0;
    size_t high = table->bounds.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const int order = bound_against_edge(&table->bounds.items[middle], &edge);
        if (order < 0 || (order == 0 && lower)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return (uint32_t)low;
}

/* These return the first and the last bucket that can hold a key which starts with the prefix. */
static uint32_t first_bucket_of(const table_t *table, const tuple_t *prefix)
{
    return bucket_at(table, (edge_t){.prefix = prefix}, true);
}

static uint32_t last_bucket_of(const table_t *table, const tuple_t *prefix)
{
    return bucket_at(table, (edge_t){.prefix = prefix, .after = true}, false);
}

/* A comparison matches only values of its operand's kind, so its open side ends where that kind
 * ends. */
static bitset_t prune_comparison(const table_t *table, const tuple_t *operand,
                                 condition_kind_t kind)
{
    const bool upward = kind == CONDITION_ABOVE || kind == CONDITION_AT_LEAST;
    const edge_t lower = {
        .prefix = operand, .after = kind == CONDITION_ABOVE, .whole_rank = !upward};
    const edge_t upper = {
        .prefix = operand, .after = kind != CONDITION_BELOW, .whole_rank = upward};
    bitset_t kept = {0};
    bitset_add_range(&kept, bucket_at(table, lower, true), bucket_at(table, upper, false));
    return kept;
}

static bitset_t prune_prefix(const table_t *table, const conjunction_t *conjunction,
                             const tuple_t *prefix);

/* Returns the buckets that a condition allows, where it is on the key field after the prefix. */
static bitset_t prune_condition(const table_t *table, const conjunction_t *conjunction,
                                const tuple_t *prefix, const condition_t *condition)
{
    tuple_t longer = *prefix;
    bson_value_t *last = &longer.values[longer.count++];
    if (!condition_has_points(condition)) {
        *last = condition->value;
        return prune_comparison(table, &longer, condition->kind);
    }
    bitset_t kept = {0};
    bitset_t crossed = {0};
    for (uint32_t position = 0; condition_next_point(condition, &position, last);) {
        /* Only one value can have keys on both sides of the end of a bucket. A second point that
         * crosses the same end is therefore a repeat, and its later fields need no second look. */
        const uint32_t first = first_bucket_of(table, &longer);
        if (first != last_bucket_of(table, &longer)) {
            if (bitset_next(&crossed, first) == first) {
                continue;
            }
            bitset_add(&crossed, first);
        }
        const bitset_t under_point = prune_prefix(table, conjunction, &longer);
        bitset_unite(&kept, &under_point);
    }
    return kept;
}

/* Returns the buckets of the keys that start with the prefix, narrowed by the conditions on the
 * later fields. */
static bitset_t prune_prefix(const table_t *table, const conjunction_t *conjunction,
                             const tuple_t *prefix)
{
    const uint32_t first = first_bucket_of(table, prefix);
    const uint32_t last = last_bucket_of(table, prefix);
    bitset_t kept = {0};
    bitset_add_range(&kept, first, last);
    if (prefix->count == table->key.count || (first == last && prefix->count > 0)) {
        return kept;
    }
    /* Each list of points recurses into the next field, so several lists on each field would
     * multiply the work. After the first field only one is used, which can only keep more
     * buckets. */
    bool has_used_points = false;
    VEC_EACH (i, conjunction->conditions) {
        const condition_t *condition = &conjunction->conditions.items[i];
        const bool repeats =
            has_used_points && prefix->count > 0 && condition_has_points(condition);
        if (!repeats && strcmp(condition->path, table->key.items[prefix->count]) == 0) {
            const bitset_t allowed = prune_condition(table, conjunction, prefix, condition);
            bitset_intersect(&kept, &allowed);
            has_used_points = has_used_points || condition_has_points(condition);
        }
    }
    return kept;
}

bitset_t prune_ranges(const table_t *table, const conjunction_t *conjunction)
{
    const tuple_t empty = {0};
    return prune_prefix(table, conjunction, &empty);
}
