/* The figures of one candidate key. */
#include "analysis/analysis.h"

#include "layout/order.h"
#include "plan/prune.h"

#include <math.h>

typedef VEC(sampled_key_t) keys_t;

static const char *const RANK_WORDS[] = {"minKey",    "null",   "number",   "string",  "document",
                                         "array",     "binary", "objectId", "boolean", "date",
                                         "timestamp", "other",  "maxKey"};

static int compare_fields(const sampled_key_t *left, const sampled_key_t *right, size_t count)
{
    int order = 0;
    for (size_t i = 0; order == 0 && i < count; i++) {
        order = value_compare(&left->values[i], &right->values[i]);
    }
    return order;
}

static int compare_keys(const void *left, const void *right)
{
    return compare_fields(left, right, ((const sampled_key_t *)left)->count);
}

/* Those with an array have no place, and are left out. */
static keys_t read_keys(arena_t *arena, const appshard_analysis_t *analysis,
                        const candidate_t *candidate, findings_t *findings)
{
    const size_t count = candidate->paths.count;
    keys_t keys = {arena_alloc(arena, analysis->sample.count * sizeof(sampled_key_t)), 0,
                   analysis->sample.count};
    bson_value_t *values = arena_alloc(arena, analysis->sample.count * count * sizeof *values);
    int64_t ranks[MAX_KEY_FIELDS][RANK_MAX_KEY + 1] = {0};
    VEC_EACH (s, analysis->sample) {
        bson_iter_t field;
        bool missing = false;
        bool array = false;
        (void)bson_iter_init_from_data(&field, analysis->sample.items[s].bytes,
                                       analysis->sample.items[s].length);
        for (size_t number = 0; number < candidate->first_field + count && bson_iter_next(&field);
             number++) {
            if (number >= candidate->first_field) {
                const size_t i = number - candidate->first_field;
                values[i] = iter_value(&field);
                ranks[i][value_rank(&values[i])]++;
                missing = missing || value_rank(&values[i]) == RANK_NULL;
                array = array || value_rank(&values[i]) == RANK_ARRAY;
            }
        }
        findings->missing += missing ? 1 : 0;
        findings->arrays += array ? 1 : 0;
        if (!array) {
            keys.items[keys.count] = (sampled_key_t){values, (uint32_t)count, (uint32_t)keys.count};
            keys.count++;
            values += count;
        }
    }
    findings->types = arena_doc(arena);
    for (size_t i = 0; i < count; i++) {
        bson_t *types = arena_doc(arena);
        for (rank_t rank = 0; rank <= RANK_MAX_KEY; rank++) {
            if (ranks[i][rank] > 0 && rank != RANK_NULL && rank != RANK_ARRAY) {
                BSON_APPEND_INT64(types, RANK_WORDS[rank],
                                  llround((double)ranks[i][rank] * findings->scale));
            }
        }
        findings->mixed = findings->mixed || bson_count_keys(types) > 1;
        BSON_APPEND_DOCUMENT(findings->types, candidate->paths.items[i], types);
    }
    qsort(keys.items, keys.count, sizeof(sampled_key_t), compare_keys);
    return keys;
}

static size_t end_of_run(const keys_t *keys, size_t first, size_t fields)
{
    size_t end = first + 1;
    while (end < keys->count &&
           compare_fields(&keys->items[first], &keys->items[end], fields) == 0) {
        end++;
    }
    return end;
}

static void note_common(findings_t *findings, common_t item)
{
    for (size_t i = 0; i < MAX_COMMON; i++) {
        if (item.count > findings->common[i].count) {
            const common_t lesser = findings->common[i];
            findings->common[i] = item;
            item = lesser;
        }
    }
}

/* The cardinality is Haas and Stokes's first-order jackknife, which scales by the values that were
 * seen once. The correlation is Spearman's; equal keys share their middle rank. */
static void count_values(const keys_t *keys, findings_t *findings)
{
    const double count = (double)keys->count;
    const double middle = (count - 1) / 2;
    double distinct = 0;
    double once = 0;
    double together = 0;
    double key_variance = 0;
    for (size_t first = 0, end; first < keys->count; first = end) {
        end = end_of_run(keys, first, keys->items[first].count);
        distinct++;
        once += end - first == 1 ? 1 : 0;
        note_common(findings, (common_t){&keys->items[first], end - first});
        const double rank = (double)(first + end - 1) / 2 - middle;
        for (size_t i = first; i < end; i++) {
            together += rank * (keys->items[i].order - middle);
            key_variance += rank * rank;
        }
    }
    findings->cardinality =
        count > 0 ? count * distinct / (count - once + once / findings->scale) : 0;
    findings->correlation =
        key_variance > 0 ? together / sqrt(key_variance * count * (count * count - 1) / 12) : 0;
}

static uint32_t power_of_two_within(uint32_t number)
{
    uint32_t power = 1;
    while (power * 2 <= number) {
        power *= 2;
    }
    return power;
}

/* All of them, unless it would fill them too unevenly by itself. Then the second field takes a
 * share. */
static uint32_t buckets_on_first_field(const keys_t *keys, uint32_t buckets)
{
    size_t distinct = 0;
    size_t longest = 0;
    for (size_t first = 0, end; first < keys->count; first = end) {
        end = end_of_run(keys, first, 1);
        distinct++;
        longest = BSON_MAX(longest, end - first);
    }
    const bool poor =
        distinct < buckets || longest * buckets > 2 * keys->count + 10 * (size_t)buckets;
    return poor ? power_of_two_within((uint32_t)fmin(sqrt(buckets), (double)distinct)) : buckets;
}

static table_t hashed_table(arena_t *arena, const candidate_t *candidate, method_t method,
                            uint32_t buckets, uint32_t on_first)
{
    table_t table = {.name = "", .key = candidate->paths, .method = method};
    buckets = method == METHOD_CHARSUM
                  ? power_of_two_within(BSON_MIN(buckets, (uint32_t)MAX_CHARSUM_BUCKETS))
                  : buckets;
    on_first = BSON_MAX(BSON_MIN(on_first, buckets), 1U);
    VEC_EACH (i, candidate->paths) {
        const uint32_t later = i == 1 ? buckets / on_first : 1;
        VEC_PUSH(arena, table.counts, i == 0 ? on_first : later);
    }
    return table;
}

/* Each bucket takes an even share of what is left, and at least one value. */
static table_t ranged_table(arena_t *arena, const candidate_t *candidate, const keys_t *keys,
                            uint32_t buckets)
{
    table_t table = {.name = "", .key = candidate->paths, .method = METHOD_RANGES};
    for (size_t first = 0, start = 0; first < keys->count && table.bounds.count + 1 < buckets;
         first = end_of_run(keys, first, candidate->paths.count)) {
        const sampled_key_t *key = &keys->items[first];
        tuple_t bound = {.count = key->count};
        bool orderable = true;
        for (size_t i = 0; i < key->count; i++) {
            bound.values[i] = key->values[i];
            orderable = orderable && value_is_orderable(&key->values[i]);
        }
        if (orderable && first > start &&
            first - start >= (keys->count - start) / (buckets - table.bounds.count)) {
            VEC_PUSH(arena, table.bounds, bound);
            start = first;
        }
    }
    return table;
}

static spread_t spread_under(arena_t *arena, const appshard_analysis_t *analysis,
                             const keys_t *keys, table_t table)
{
    const uint32_t buckets = table_bucket_count(&table);
    spread_t spread = {METHOD_WORDS[table.method], table,
                       arena_alloc(arena, buckets * sizeof(int64_t)), 0, 0};
    int64_t fullest = 0;
    VEC_EACH (i, *keys) {
        tuple_t key = {.count = keys->items[i].count};
        memcpy(key.values, keys->items[i].values, key.count * sizeof(bson_value_t));
        const int64_t count = ++spread.counts[place_tuple(&table, &key)];
        fullest = BSON_MAX(fullest, count);
    }
    /* Ranges are held to the buckets that were asked for, even if the values fill fewer. */
    spread.skew = keys->count > 0
                      ? (double)fullest *
                            (table.method == METHOD_RANGES ? analysis->buckets : buckets) /
                            (double)keys->count
                      : 0;
    VEC_EACH (i, analysis->filters) {
        const prune_result_t pruned = prune_table(arena, &table, analysis->filters.items[i], false);
        spread.targeted += pruned.keyed && !pruned_has_every_bucket(&table, &pruned) ? 1 : 0;
    }
    spread.targeted /= (double)BSON_MAX(analysis->filters.count, (size_t)1);
    return spread;
}

findings_t measure_candidate(arena_t *arena, const appshard_analysis_t *analysis,
                             const candidate_t *candidate, int64_t documents)
{
    findings_t findings = {.sampled = analysis->sample.count,
                           .scale = (double)documents / (double)analysis->sample.count};
    const keys_t keys = read_keys(arena, analysis, candidate, &findings);
    const uint32_t buckets = analysis->buckets;
    const uint32_t on_first =
        candidate->paths.count > 1 ? buckets_on_first_field(&keys, buckets) : buckets;
    count_values(&keys, &findings);
    findings.even_skew = 1 + sqrt(2 * log(buckets) * buckets / (double)findings.sampled);
    findings.spreads[SPREAD_CHARSUM] = spread_under(
        arena, analysis, &keys, hashed_table(arena, candidate, METHOD_CHARSUM, buckets, on_first));
    findings.spreads[SPREAD_XXH3] = spread_under(
        arena, analysis, &keys, hashed_table(arena, candidate, METHOD_XXH3, buckets, on_first));
    findings.spreads[SPREAD_RANGES] =
        spread_under(arena, analysis, &keys, ranged_table(arena, candidate, &keys, buckets));
    return findings;
}
