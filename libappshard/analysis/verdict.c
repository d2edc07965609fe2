/* Puts a candidate's figures into plain words, and writes the section of shard.ini that would use
 * it. */
#include "analysis/analysis.h"

#include <math.h>

typedef enum { GRADE_GOOD, GRADE_FAIR, GRADE_POOR } grade_t;

static const char *const GRADE_WORDS[] = {"good", "fair", "poor"};

/* From this correlation on, a key counts as rising or falling with the order of insertion. */
static const double MIN_MONOTONIC_CORRELATION = 0.7;
/* The char-sum is the default, and is proposed unless its skew is over this multiple of xxh3's. */
static const double MAX_CHARSUM_SKEW_RATIO = 1.15;

enum { MAX_QUOTED_BYTES = 60 };

typedef struct {
    arena_t *arena;
    list_t flags;
    list_t advice;
    grade_t grade;
} verdict_t;

/* libbson prints only whole documents, so the value is cut out of one. */
static const char *value_as_json(arena_t *arena, const bson_value_t *value)
{
    bson_t *holder = arena_doc(arena);
    BSON_APPEND_VALUE(holder, "v", value);
    size_t length;
    const char *json = arena_own(arena, bson_as_relaxed_extended_json(holder, &length), bson_free);
    if (!json) {
        return "\"(not UTF-8)\"";
    }
    const size_t opening = strlen("{ \"v\" : ");
    return arena_strndup(arena, json + opening, length - opening - strlen(" }"));
}

const char *values_as_json(arena_t *arena, const bson_value_t *values, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++) {
        text = arena_printf(arena, "%s%s%s", text, i > 0 ? ", " : "",
                            value_as_json(arena, &values[i]));
    }
    return count > 1 ? arena_printf(arena, "[%s]", text) : text;
}

/* Records a finding. The verdict's grade is the worst of its findings. */
static void add_flag(verdict_t *verdict, const char *word, grade_t grade, const char *advice)
{
    list_add_string(&verdict->flags, word);
    list_add_string(&verdict->advice, advice);
    verdict->grade = BSON_MAX(verdict->grade, grade);
}

/* Flags a key with too few values for the buckets, or with one value that is too frequent. */
static void judge_frequencies(verdict_t *verdict, const appshard_analysis_t *analysis,
                              const findings_t *findings)
{
    arena_t *arena = verdict->arena;
    const double sampled = (double)findings->sampled;
    const common_key_t *top = &findings->common[0];
    const double top_in_buckets = (double)top->count / sampled * analysis->buckets;
    /* Documents with an array in the key are not counted, and there may be no others. */
    if (findings->cardinality == 0) {
        return;
    }
    if (findings->cardinality < analysis->buckets && findings->cardinality < sampled / 2) {
        const double values = findings->cardinality - (findings->missing > 0 ? 1 : 0);
        add_flag(
            verdict, "few_values", GRADE_POOR,
            arena_printf(
                arena,
                "It has only %.0f value%s%s for %" PRIu32
                " buckets. Use it as a split_field, or put a second field after it in the key.",
                values, fabs(values - 1) < 0.5 ? "" : "s",
                findings->missing > 0 ? ", and null," : "", analysis->buckets));
    } else if (top_in_buckets > 2 && top->count >= 20) {
        const char *value = values_as_json(arena, top->key->values, top->key->count);
        add_flag(
            verdict, "hot_value", top_in_buckets > 10 ? GRADE_POOR : GRADE_FAIR,
            arena_printf(arena,
                         "One value, %s, has %.0f documents, as many as %.0f even buckets, and "
                         "no hash can split it. Put a second field after it in the key.",
                         strlen(value) > MAX_QUOTED_BYTES ? "the most frequent" : value,
                         (double)top->count * findings->scale, top_in_buckets));
    }
}

/* Flags what is wrong with the key's values, whichever method places them. */
static void judge_values(verdict_t *verdict, const appshard_analysis_t *analysis,
                         const findings_t *findings)
{
    arena_t *arena = verdict->arena;
    const double sampled = (double)findings->sampled;
    if (findings->missing == findings->sampled && findings->cardinality <= 1) {
        add_flag(verdict, "absent", GRADE_POOR,
                 "No document has it. Check its spelling and letter case.");
        return;
    }
    if (findings->arrays > 0) {
        add_flag(verdict, "arrays", GRADE_POOR,
                 arena_printf(arena,
                              "%.2g%% of the documents have an array in it, and would be refused.",
                              100 * (double)findings->arrays / sampled));
    }
    judge_frequencies(verdict, analysis, findings);
    if ((double)findings->missing / sampled * analysis->buckets > 1) {
        add_flag(verdict, "missing", GRADE_FAIR,
                 arena_printf(
                     arena,
                     "%.3g%% of the documents lack it or have null, and would share one bucket.",
                     100 * (double)findings->missing / sampled));
    }
    if (findings->mixed) {
        add_flag(verdict, "mixed_types", GRADE_FAIR,
                 "Its values are of several types. A find for 7 does not match \"7\", and a range "
                 "matches one type alone.");
    }
    if (fabs(findings->correlation) >= MIN_MONOTONIC_CORRELATION) {
        add_flag(
            verdict, findings->correlation > 0 ? "rising" : "falling", GRADE_FAIR,
            arena_printf(
                arena,
                "It %s with the order of insertion. Under ranges one bucket would take every new "
                "document, and under a hash a range reads every bucket. For a time, use period.",
                findings->correlation > 0 ? "rises" : "falls"));
    }
}

static const distribution_t *choose_hash(verdict_t *verdict, const appshard_analysis_t *analysis,
                                         const findings_t *findings)
{
    const distribution_t *charsum = &findings->distributions[DISTRIBUTION_CHARSUM];
    const distribution_t *xxh3 = &findings->distributions[DISTRIBUTION_XXH3];
    if (charsum->skew > MAX_CHARSUM_SKEW_RATIO * xxh3->skew) {
        add_flag(
            verdict, "uneven_charsum", GRADE_GOOD,
            arena_printf(
                verdict->arena,
                "The char-sum puts %.2f times the mean in its fullest bucket, and xxh3 %.2f times.",
                charsum->skew, xxh3->skew));
        return xxh3;
    }
    /* The char-sum allows only some numbers of buckets. */
    return table_bucket_count(&charsum->table) == analysis->buckets ? charsum : xxh3;
}

/* Prefers a hash. Ranges win where they target clearly more filters, or where no hash is even. */
static const distribution_t *choose_method(verdict_t *verdict, const appshard_analysis_t *analysis,
                                           const findings_t *findings)
{
    const distribution_t *hash = choose_hash(verdict, analysis, findings);
    const distribution_t *ranges = &findings->distributions[DISTRIBUTION_RANGES];
    const bool suits_ranges =
        ranges->table.bounds.count > 0 && fabs(findings->correlation) < MIN_MONOTONIC_CORRELATION;
    if (suits_ranges && ranges->targeted > hash->targeted + 0.1) {
        add_flag(verdict, "ranges_target_more", GRADE_GOOD,
                 arena_printf(verdict->arena,
                              "Ranges would target %.0f%% of the filters, and a hash %.0f%%.",
                              100 * ranges->targeted, 100 * hash->targeted));
        return ranges;
    }
    if (verdict->grade == GRADE_GOOD && hash->skew > 2 * findings->even_skew) {
        add_flag(
            verdict, "uneven", GRADE_POOR,
            hash->table.key.count > 1
                ? "No hash spreads it evenly, as when a field with few values fills only its own "
                  "buckets. Put the field with more values first, or use bounds."
                : "No hash spreads it evenly. Fractions, booleans and documents all go to bucket "
                  "0. Use bounds, or another field.");
        return suits_ranges ? ranges : hash;
    }
    return hash;
}

static void judge_targeting(verdict_t *verdict, const appshard_analysis_t *analysis,
                            const distribution_t *chosen)
{
    if (analysis->filters.count > 0 && chosen->targeted < 0.5) {
        add_flag(verdict, "scatters", chosen->targeted < 0.1 ? GRADE_POOR : GRADE_FAIR,
                 arena_printf(
                     verdict->arena,
                     "Only %.0f%% of the filters would be targeted. The rest read every bucket.",
                     100 * chosen->targeted));
    }
}

static const char *concatenate(arena_t *arena, const strings_t *parts)
{
    size_t size = 1;
    VEC_EACH (i, *parts) {
        size += strlen(parts->items[i]);
    }
    char *text = arena_alloc(arena, size);
    char *end = text;
    VEC_EACH (i, *parts) {
        end = stpcpy(end, parts->items[i]);
    }
    return text;
}

static const char *section_for(arena_t *arena, const candidate_t *candidate, const table_t *table,
                               const char *namespace)
{
    const char *dot = strchr(namespace, '.');
    strings_t parts = {0};
    VEC_PUSH(arena, parts,
             arena_printf(arena, "[collection %s]\nnamespace = %s\nkey = %s\n",
                          dot ? dot + 1 : namespace, namespace, candidate->text));
    VEC_EACH (i, table->bounds) {
        VEC_PUSH(arena, parts,
                 arena_printf(arena, "bounds = %s\n",
                              values_as_json(arena, table->bounds.items[i].values,
                                             table->bounds.items[i].count)));
    }
    VEC_EACH (i, table->counts) {
        const char *before =
            i == 0 ? arena_printf(arena, "hash = %s\nbuckets = ", METHOD_WORDS[table->method])
                   : ", ";
        VEC_PUSH(arena, parts,
                 arena_printf(arena, "%s%" PRIu32 "%s", before, table->counts.items[i],
                              i + 1 == table->counts.count ? "\n" : ""));
    }
    return concatenate(arena, &parts);
}

void append_verdict(arena_t *arena, const appshard_analysis_t *analysis,
                    const candidate_t *candidate, const findings_t *findings, const char *namespace,
                    bson_t *entry)
{
    verdict_t verdict = {arena, list_new(arena), list_new(arena), GRADE_GOOD};
    judge_values(&verdict, analysis, findings);
    const distribution_t *chosen = choose_method(&verdict, analysis, findings);
    judge_targeting(&verdict, analysis, chosen);
    if (verdict.grade == GRADE_GOOD) {
        list_add_string(
            &verdict.advice,
            arena_printf(arena, "It has many values, none of them hot, and spreads well under %s.",
                         chosen->method));
    }
    BCON_APPEND(entry, "flags", BCON_ARRAY(verdict.flags.doc), "verdict",
                BCON_UTF8(GRADE_WORDS[verdict.grade]), "advice", BCON_ARRAY(verdict.advice.doc),
                "method", BCON_UTF8(chosen->method), "section",
                BCON_UTF8(section_for(arena, candidate, &chosen->table, namespace)));
}
