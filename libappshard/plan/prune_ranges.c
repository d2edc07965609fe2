/* A filter allows spans of keys, and a span covers the buckets between its two edges. With the
 * bounds ["eu", 100] and ["us"], the filter {region: "eu", n: {$gte: 100}} is the span from just
 * before ["eu", 100] to the end of the numbers under "eu": bucket 1 alone. */
#include "plan/prune_ranges.h"

#include "layout/order.h"
#include "layout/placement.h"

/* A place between keys: before or after all that start with the prefix. With `whole_rank`, the
 * prefix's last value stands for every value of its kind. */
typedef struct {
    const tuple_t *prefix;
    bool after;
    bool whole_rank;
} edge_t;

/* Negative when the bound lies before the edge, zero when it lies exactly on it. */
static int bound_against_edge(const tuple_t *bound, const edge_t *edge)
{
    const tuple_t *prefix = edge->prefix;
    for (size_t i = 0; i < prefix->count; i++) {
        if (i == bound->count) {
            return -1;
        }
        const int order =
            edge->whole_rank && i + 1 == prefix->count
                ? (int)value_rank(&bound->values[i]) - (int)value_rank(&prefix->values[i])
                : value_compare(&bound->values[i], &prefix->values[i]);
        if (order != 0) {
            return order;
        }
    }
    if (edge->after) {
        return -1;
    }
    return !edge->whole_rank && bound->count == prefix->count ? 0 : 1;
}

/* The bucket of the keys just above a lower edge, or just below an upper one. */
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

static bitset_t prune_comparison(const table_t *table, const tuple_t *operand,
                                 condition_kind_t kind)
{
    const bool upward = kind == CONDITION_ABOVE || kind == CONDITION_AT_LEAST;
    const edge_t lower = {operand, kind == CONDITION_ABOVE, !upward};
    const edge_t upper = {operand, kind != CONDITION_BELOW, upward};
    bitset_t reached = {0};
    bitset_add_range(&reached, bucket_at(table, lower, true), bucket_at(table, upper, false));
    return reached;
}

static bitset_t prune_prefix(const table_t *table, const conjunction_t *all, const tuple_t *prefix);

static bitset_t prune_condition(const table_t *table, const conjunction_t *all,
                                const tuple_t *prefix, const condition_t *condition)
{
    tuple_t longer = *prefix;
    bson_value_t *last = &longer.values[longer.count++];
    if (!condition_has_points(condition)) {
        *last = condition->value;
        return prune_comparison(table, &longer, condition->kind);
    }
    bitset_t reached = {0};
    bitset_t refined = {0};
    for (uint32_t position = 0; condition_next_point(condition, &position, last);) {
        /* Of the points that start in one bucket, only one can reach past it. So this is a repeat.
         */
        const uint32_t first = bucket_at(table, (edge_t){&longer, false, false}, true);
        if (first != bucket_at(table, (edge_t){&longer, true, false}, false)) {
            if (bitset_next(&refined, first) == first) {
                continue;
            }
            bitset_add(&refined, first);
        }
        const bitset_t under_point = prune_prefix(table, all, &longer);
        bitset_unite(&reached, &under_point);
    }
    return reached;
}

static bitset_t prune_prefix(const table_t *table, const conjunction_t *all, const tuple_t *prefix)
{
    const uint32_t first = bucket_at(table, (edge_t){prefix, false, false}, true);
    const uint32_t last = bucket_at(table, (edge_t){prefix, true, false}, false);
    bitset_t reached = {0};
    bitset_add_range(&reached, first, last);
    if (prefix->count == table->key.count || (first == last && prefix->count > 0)) {
        return reached;
    }
    /* One list of points for each field keeps the work in proportion to the filter. */
    bool points_taken = false;
    VEC_EACH (i, all->conditions) {
        const condition_t *condition = &all->conditions.items[i];
        const bool repeats = points_taken && prefix->count > 0 && condition_has_points(condition);
        if (!repeats && strcmp(condition->path, table->key.items[prefix->count]) == 0) {
            const bitset_t allowed = prune_condition(table, all, prefix, condition);
            bitset_intersect(&reached, &allowed);
            points_taken = points_taken || condition_has_points(condition);
        }
    }
    return reached;
}

bitset_t prune_ranges(const table_t *table, const conjunction_t *all)
{
    const tuple_t empty = {0};
    return prune_prefix(table, all, &empty);
}
