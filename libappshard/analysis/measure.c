/* Works out the figures of one candidate key from the sample. */
#include "analysis/analysis.h"

#include "layout/order.h"
#include "plan/prune.h"

#include <math.h>

typedef VEC(sampled_key_t) keys_t;

/* For each field of a key, the number of sampled values of each rank. */
typedef struct {
    int64_t counts[MAX_KEY_FIELDS][RANK_MAX_KEY + 1];
} rank_counts_t;

/* These are in the order of rank_t. */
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

static void read_candidate_values(const sampled_doc_t *doc, const candidate_t *candidate,
                                  bson_value_t *values)
{
    bson_iter_t field;
    (void)bson_iter_init_from_data(&field, doc->bytes, doc->length);
    const size_t end = candidate->first_field + candidate->paths.count;
    for (size_t i = 0; i < end && bson_iter_next(&field); i++) {
        if (i >= candidate->first_field) {
            values[i - candidate->first_field] = iter_value(&field);
        }
    }
}

static bool has_rank(const bson_value_t *values, size_t count, rank_t rank)
{
    for (size_t i = 0; i < count; i++) {
        if (value_rank(&values[i]) == rank) {
            return true;
        }
    }
    return false;
}

static void record_types(arena_t *arena, const candidate_t *candidate, const rank_counts_t *ranks,
                         findings_t *findings)
{
    findings->types = arena_doc(arena);
    VEC_EACH (i, candidate->paths) {
        bson_t *types = arena_doc(arena);
        for (rank_t rank = 0; rank <= RANK_MAX_KEY; rank++) {
            const int64_t count = ranks->counts[i][rank];
            if (count > 0 && rank != RANK_NULL && rank != RANK_ARRAY) {
                BSON_APPEND_INT64(types, RANK_WORDS[rank],
                                  llround((double)count * findings->scale));
            }
        }
        if (bson_count_keys(types) > 1) {
            findings->mixed = true;
        }
        BSON_APPEND_DOCUMENT(findings->types, candidate->paths.items[i], types);
    }
}

/* Returns the sample's keys in sorted order, and counts their types. A key with an array cannot be
 * placed, so it is counted but left out. */
static keys_t read_keys(arena_t *arena, const appshard_analysis_t *analysis,
                        const candidate_t *candidate, findings_t *findings)
{
    const size_t fields = candidate->paths.count;
    const size_t sampled = analysis->sample.count;
    keys_t keys = {.items = arena_alloc(arena, sampled * sizeof(sampled_key_t)),
                   .capacity = sampled};
    bson_value_t *values = arena_alloc(arena, sampled * fields * sizeof *values);
    rank_counts_t ranks = {0};
    VEC_EACH (s, analysis->sample) {
        read_candidate_values(&analysis->sample.items[s], candidate, values);
        for (size_t i = 0; i < fields; i++) {
            ranks.counts[i][value_rank(&values[i])]++;
        }
        if (has_rank(values, fields, RANK_NULL)) {
            findings->missing++;
        }
        if (has_rank(values, fields, RANK_ARRAY)) {
            findings->arrays++;
            continue;
        }
        keys.items[keys.count] = (sampled_key_t){values, (uint32_t)fields, (uint32_t)keys.count};
        keys.count++;
        values += fields;
    }
    record_types(arena, candidate, &ranks, findings);
    qsort(keys.items, keys.count, sizeof(sampled_key_t), compare_keys);
    return keys;
}

/* Returns the index after the last key that equals keys[first] in so many leading fields. */
static size_t end_of_run(const keys_t *keys, size_t first, size_t fields)
{
    size_t end = first + 1;
    while (end < keys->count &&
           compare_fields(&keys->items[first], &keys->items[end], fields) == 0) {
        end++;
    }
    return end;
}

/* Inserts the key into the list of the most frequent ones, if it belongs there. */
static void note_common(findings_t *findings, common_key_t item)
{
    for (size_t i = 0; i < MAX_COMMON_KEYS; i++) {
        if (item.count > findings->common[i].count) {
            const common_key_t lesser = findings->common[i];
            findings->common[i] = item;
            item = lesser;
        }
    }
}

/* Finds the most frequent keys, the cardinality and the correlation. The cardinality is Haas and
 * Stokes's first-order jackknife, which scales by the values that were seen once. The correlation
 * is Spearman's, where equal keys share their middle rank. */
static void count_values(const keys_t *keys, findings_t *findings)
{
    const double count = (double)keys->count;
    const double middle = (count - 1) / 2;
    double distinct = 0;
    double singletons = 0;
    double covariance = 0;
    double key_variance = 0;
    for (size_t first = 0, end; first < keys->count; first = end) {
        end = end_of_run(keys, first, keys->items[first].count);
        distinct++;
        if (end - first == 1) {
            singletons++;
        }
        note_common(findings, (common_key_t){&keys->items[first], end - first});
        const double rank = (double)(first + end - 1) / 2 - middle;
        for (size_t i = first; i < end; i++) {
            covariance += rank * (keys->items[i].order - middle);
            key_variance += rank * rank;
        }
    }
    findings->cardinality =
        count > 0 ? count * distinct / (count - singletons + singletons / findings->scale) : 0;
    findings->correlation =
        key_variance > 0 ? covariance / sqrt(key_variance * count * (count * count - 1) / 12) : 0;
}

static uint32_t power_of_two_within(uint32_t number)
{
    uint32_t power = 1;
    while (power * 2 <= number) {
        power *= 2;
    }
    return power;
}

/* The first field of a compound key normally gets all of the buckets. If it has too few values for
 * them, or one value that would overfill a bucket, it gets fewer, and the second field takes the
 * rest. */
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
    if (!poor) {
        return buckets;
    }
    return power_of_two_within((uint32_t)fmin(sqrt(buckets), (double)distinct));
}

static table_t hashed_table(arena_t *arena, const candidate_t *candidate, method_t method,
                            uint32_t buckets, uint32_t on_first)
{
    table_t table = {.name = "", .key = candidate->paths, .method = method};
    if (method == METHOD_CHARSUM) {
        buckets = power_of_two_within(BSON_MIN(buckets, (uint32_t)MAX_CHARSUM_BUCKETS));
    }
    on_first = BSON_MAX(BSON_MIN(on_first, buckets), 1U);
    VEC_EACH (i, candidate->paths) {
        const uint32_t later = i == 1 ? buckets / on_first : 1;
        VEC_PUSH(arena, table.counts, i == 0 ? on_first : later);
    }
    return table;
}

/* Chooses bounds so that each bucket takes an even share of the keys that are left, and at least
 * one value. */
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

static double targeted_share(arena_t *arena, const table_t *table, const docs_t *filters)
{
    size_t targeted = 0;
    VEC_EACH (i, *filters) {
        const prune_result_t pruned = prune_table(arena, table, filters->items[i], false);
        if (pruned.keyed && !pruned_has_every_bucket(table, &pruned)) {
            targeted++;
        }
    }
    return (double)targeted / (double)BSON_MAX(filters->count, (size_t)1);
}

static distribution_t distribute(arena_t *arena, const appshard_analysis_t *analysis,
                                 const keys_t *keys, table_t table)
{
    const uint32_t buckets = table_bucket_count(&table);
    distribution_t distribution = {.method = METHOD_WORDS[table.method],
                                   .table = table,
                                   .counts = arena_alloc(arena, buckets * sizeof(int64_t))};
    int64_t fullest = 0;
    VEC_EACH (i, *keys) {
        tuple_t key = {.count = keys->items[i].count};
        memcpy(key.values, keys->items[i].values, key.count * sizeof(bson_value_t));
        const uint16_t bucket = place_tuple(&table, &key);
        distribution.counts[bucket]++;
        fullest = BSON_MAX(fullest, distribution.counts[bucket]);
    }
    /* Few values make few ranges, which would look even among themselves. So the mean of ranges is
     * taken over the buckets that were asked for. */
    const uint32_t mean_over = table.method == METHOD_RANGES ? analysis->buckets : buckets;
    if (keys->count > 0) {
        distribution.skew = (double)fullest * mean_over / (double)keys->count;
    }
    distribution.targeted = targeted_share(arena, &table, &analysis->filters);
    return distribution;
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
    findings.distributions[DISTRIBUTION_CHARSUM] = distribute(
        arena, analysis, &keys, hashed_table(arena, candidate, METHOD_CHARSUM, buckets, on_first));
    findings.distributions[DISTRIBUTION_XXH3] = distribute(
        arena, analysis, &keys, hashed_table(arena, candidate, METHOD_XXH3, buckets, on_first));
    findings.distributions[DISTRIBUTION_RANGES] =
        distribute(arena, analysis, &keys, ranged_table(arena, candidate, &keys, buckets));
    return findings;
}
