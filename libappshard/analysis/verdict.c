/* A candidate's figures in plain words, and the section that would use it. */
#include "analysis/analysis.h"

#include <math.h>

typedef enum { GRADE_GOOD, GRADE_FAIR, GRADE_POOR } grade_t;

static const char *const GRADE_WORDS[] = {"good", "fair", "poor"};
static const double MONOTONIC = 0.7;

enum { LONGEST_QUOTED = 60 };

typedef struct {
    arena_t *arena;
    list_t flags;
    list_t advice;
    grade_t grade;
} verdict_t;

const char *values_as_json(arena_t *arena, const bson_value_t *values, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++) {
        bson_t *holder = arena_doc(arena);
        BSON_APPEND_VALUE(holder, "v", &values[i]);
        size_t length;
        const char *json =
            arena_own(arena, bson_as_relaxed_extended_json(holder, &length), bson_free);
        const size_t frame = strlen("{ \"v\" : ");
        text = arena_printf(arena, "%s%s%s", text, i > 0 ? ", " : "",
                            json ? arena_strndup(arena, json + frame, length - frame - strlen(" }"))
                                 : "\"(not UTF-8)\"");
    }
    return count > 1 ? arena_printf(arena, "[%s]", text) : text;
}

static void flag(verdict_t *verdict, const char *word, grade_t grade, const char *advice)
{
    list_add_string(&verdict->flags, word);
    list_add_string(&verdict->advice, advice);
    verdict->grade = BSON_MAX(verdict->grade, grade);
}

static void judge_values(verdict_t *verdict, const appshard_analysis_t *analysis,
                         const findings_t *findings)
{
    arena_t *arena = verdict->arena;
    const double sampled = (double)findings->sampled;
    const common_t *top = &findings->common[0];
    const double top_in_buckets = (double)top->count / sampled * analysis->buckets;
    if (findings->missing == findings->sampled && findings->cardinality <= 1) {
        flag(verdict, "absent", GRADE_POOR,
             "No document has it. Check its spelling and letter case.");
        return;
    }
    if (findings->arrays > 0) {
        flag(verdict, "arrays", GRADE_POOR,
             arena_printf(arena,
                          "%.2g%% of the documents have an array in it, and would be refused.",
                          100 * (double)findings->arrays / sampled));
    }
    if (findings->cardinality < analysis->buckets && findings->cardinality < sampled / 2) {
        flag(verdict, "few_values", GRADE_POOR,
             arena_printf(
                 arena,
                 "It has only %.0f values%s for %" PRIu32
                 " buckets. Use it as a split_field, or put a second field after it in the key.",
                 findings->cardinality - (findings->missing > 0 ? 1 : 0),
                 findings->missing > 0 ? ", and null," : "", analysis->buckets));
    } else if (top_in_buckets > 2 && top->count >= 20) {
        const char *value = values_as_json(arena, top->key->values, top->key->count);
        flag(verdict, "hot_value", top_in_buckets > 10 ? GRADE_POOR : GRADE_FAIR,
             arena_printf(arena,
                          "One value, %s, has %.0f documents, as many as %.0f even buckets, and "
                          "no hash can split it. Put a second field after it in the key.",
                          strlen(value) > LONGEST_QUOTED ? "the most frequent" : value,
                          (double)top->count * findings->scale, top_in_buckets));
    }
    if ((double)findings->missing / sampled * analysis->buckets > 1) {
        flag(verdict, "missing", GRADE_FAIR,
             arena_printf(
                 arena, "%.3g%% of the documents lack it or have null, and would share one bucket.",
                 100 * (double)findings->missing / sampled));
    }
    if (findings->mixed) {
        flag(verdict, "mixed_types", GRADE_FAIR,
             "Its values are of several types. A find for 7 does not match \"7\", and a range "
             "matches one type alone.");
    }
    if (fabs(findings->correlation) >= MONOTONIC) {
        flag(verdict, findings->correlation > 0 ? "rising" : "falling", GRADE_FAIR,
             arena_printf(
                 arena,
                 "It %s with the order of insertion. Under ranges one bucket would take every new "
                 "document, and under a hash a range reads every bucket. For a time, use period.",
                 findings->correlation > 0 ? "rises" : "falls"));
    }
}

static const spread_t *choose_spread(verdict_t *verdict, const appshard_analysis_t *analysis,
                                     const findings_t *findings)
{
    arena_t *arena = verdict->arena;
    const spread_t *charsum = &findings->spreads[SPREAD_CHARSUM];
    const spread_t *xxh3 = &findings->spreads[SPREAD_XXH3];
    const spread_t *ranges = &findings->spreads[SPREAD_RANGES];
    const spread_t *chosen = charsum->skew > 1.15 * xxh3->skew ||
                                     analysis->buckets != table_bucket_count(&charsum->table)
                                 ? xxh3
                                 : charsum;
    if (charsum->skew > 1.15 * xxh3->skew) {
        flag(
            verdict, "uneven_charsum", GRADE_GOOD,
            arena_printf(
                arena,
                "The char-sum puts %.2f times the mean in its fullest bucket, and xxh3 %.2f times.",
                charsum->skew, xxh3->skew));
    }
    const bool suits_ranges =
        ranges->table.bounds.count > 0 && fabs(findings->correlation) < MONOTONIC;
    if (suits_ranges && ranges->targeted > chosen->targeted + 0.1) {
        flag(verdict, "ranges_target_more", GRADE_GOOD,
             arena_printf(arena, "Ranges would target %.0f%% of the filters, and a hash %.0f%%.",
                          100 * ranges->targeted, 100 * chosen->targeted));
        chosen = ranges;
    } else if (verdict->grade == GRADE_GOOD && chosen->skew > 2 * findings->even_skew) {
        flag(verdict, "uneven", GRADE_POOR,
             chosen->table.key.count > 1
                 ? "No hash spreads it evenly, as when a field with few values fills only its own "
                   "buckets. Put the field with more values first, or use bounds."
                 : "No hash spreads it evenly. Fractions, booleans and documents all go to bucket "
                   "0. Use bounds, or another field.");
        chosen = suits_ranges ? ranges : chosen;
    }
    if (analysis->filters.count > 0 && chosen->targeted < 0.5) {
        flag(verdict, "scatters", chosen->targeted < 0.1 ? GRADE_POOR : GRADE_FAIR,
             arena_printf(
                 arena, "Only %.0f%% of the filters would be targeted. The rest read every bucket.",
                 100 * chosen->targeted));
    }
    return chosen;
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
    size_t size = 1;
    VEC_EACH (i, parts) {
        size += strlen(parts.items[i]);
    }
    char *text = arena_alloc(arena, size);
    char *end = text;
    VEC_EACH (i, parts) {
        end = stpcpy(end, parts.items[i]);
    }
    return text;
}

void append_verdict(arena_t *arena, const appshard_analysis_t *analysis,
                    const candidate_t *candidate, const findings_t *findings, const char *namespace,
                    bson_t *entry)
{
    verdict_t verdict = {arena, list_new(arena), list_new(arena), GRADE_GOOD};
    judge_values(&verdict, analysis, findings);
    const spread_t *chosen = choose_spread(&verdict, analysis, findings);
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
