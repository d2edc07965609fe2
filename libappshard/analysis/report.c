/* Assembles the report of an analysis, with one entry for each candidate key. */
#include "analysis/analysis.h"

#include <math.h>

static const bson_t *describe_distribution(arena_t *arena, const appshard_analysis_t *analysis,
                                           const findings_t *findings,
                                           const distribution_t *distribution)
{
    list_t buckets = list_new(arena);
    for (uint32_t i = 0; i < table_bucket_count(&distribution->table); i++) {
        list_add_int(&buckets, llround((double)distribution->counts[i] * findings->scale));
    }
    bson_t *entry = DOC(arena, "method", BCON_UTF8(distribution->method), "skew",
                        BCON_DOUBLE(distribution->skew), "buckets", BCON_ARRAY(buckets.doc));
    if (distribution->table.method == METHOD_RANGES) {
        list_t bounds = list_new(arena);
        VEC_EACH (i, distribution->table.bounds) {
            list_add_string(&bounds,
                            values_as_json(arena, distribution->table.bounds.items[i].values,
                                           distribution->table.bounds.items[i].count));
        }
        BSON_APPEND_ARRAY(entry, "bounds", bounds.doc);
    }
    if (analysis->filters.count > 0) {
        BSON_APPEND_DOUBLE(entry, "targeted_share", distribution->targeted);
    }
    return entry;
}

static const bson_t *describe_candidate(arena_t *arena, const appshard_analysis_t *analysis,
                                        const candidate_t *candidate, int64_t documents,
                                        const char *namespace)
{
    const findings_t findings = measure_candidate(arena, analysis, candidate, documents);
    list_t common = list_new(arena);
    for (size_t i = 0; i < MAX_COMMON_KEYS && findings.common[i].count > 0; i++) {
        const common_key_t *item = &findings.common[i];
        list_add(&common,
                 DOC(arena, "value",
                     BCON_UTF8(values_as_json(arena, item->key->values, item->key->count)),
                     "documents", BCON_INT64(llround((double)item->count * findings.scale)),
                     "share", BCON_DOUBLE((double)item->count / (double)findings.sampled)));
    }
    list_t distributions = list_new(arena);
    for (size_t i = 0; i < DISTRIBUTION_COUNT; i++) {
        list_add(&distributions,
                 describe_distribution(arena, analysis, &findings, &findings.distributions[i]));
    }
    bson_t *entry = DOC(arena, "key", BCON_UTF8(candidate->text), "cardinality",
                        BCON_INT64(llround(findings.cardinality)), "most_frequent",
                        BCON_ARRAY(common.doc), "correlation", BCON_DOUBLE(findings.correlation),
                        "missing", BCON_INT64(llround((double)findings.missing * findings.scale)),
                        "arrays", BCON_INT64(llround((double)findings.arrays * findings.scale)),
                        "types", BCON_DOCUMENT(findings.types), "even_skew",
                        BCON_DOUBLE(findings.even_skew), "spreads", BCON_ARRAY(distributions.doc));
    append_verdict(arena, analysis, candidate, &findings, namespace, entry);
    return entry;
}

static int compare_positions(const void *left, const void *right)
{
    const int64_t a = ((const sampled_doc_t *)left)->position;
    const int64_t b = ((const sampled_doc_t *)right)->position;
    return (a > b) - (a < b);
}

void appshard_analysis_report(appshard_analysis_t *analysis, int64_t documents,
                              const char *name_space, bson_t *reply)
{
    if (!reply) {
        return;
    }
    const int64_t sampled = (int64_t)analysis->sample.count;
    documents = BSON_MAX(documents, analysis->offered);
    const char *namespace = name_space ? name_space : "DATABASE.NAME";
    arena_t arena = {0};
    list_t keys = list_new(&arena);
    if (sampled > 0) {
        qsort(analysis->sample.items, analysis->sample.count, sizeof(sampled_doc_t),
              compare_positions);
    }
    for (size_t i = 0; sampled > 0 && i < analysis->candidates.count; i++) {
        const arena_t mark = arena;
        list_add(&keys, describe_candidate(&arena, analysis, &analysis->candidates.items[i],
                                           documents, namespace));
        arena_rewind(&arena, &mark);
    }
    bson_init(reply);
    BCON_APPEND(reply, "documents", BCON_INT64(documents), "sampled", BCON_INT64(sampled),
                "estimated", BCON_BOOL(sampled < documents), "filters",
                BCON_INT64((int64_t)analysis->filters.count), "keys", BCON_ARRAY(keys.doc));
    if (sampled > 0 && analysis->queries.count > 0) {
        BSON_APPEND_DOCUMENT(reply, "proposal",
                             propose_layout(&arena, analysis, keys.doc, documents, namespace));
    }
    arena_free(&arena);
}
