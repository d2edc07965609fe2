/* The analysis as the caller sees it: its options, its sample and its report. */
#include "analysis/analysis.h"

#include "base/error.h"
#include "config/config.h"
#include "plan/read_plan.h"

#include <math.h>
#include <xxhash.h>

enum {
    DEFAULT_BUCKETS = 256,
    DEFAULT_SAMPLE = 100000,
    MAX_SAMPLE = 200000,
    MAX_CANDIDATES = 16,
    MAX_SAMPLE_BYTES = 40 << 20,
    MAX_SAMPLED_FILTER_BYTES = 16 << 20
};

/* shard.ini's own reader judges it, so that the proposed section is sure to load. */
static bool read_candidate(appshard_analysis_t *analysis, const char *text, size_t first_field,
                           bson_error_t *error)
{
    arena_t *arena = &analysis->arena;
    config_t config = {0};
    bson_error_t cause;
    const char *ini =
        arena_printf(arena, "[collection c]\nnamespace = d.c\nkey = %s", text ? text : "");
    const bool one_line = text && !strpbrk(text, "\r\n");
    const bool ok =
        one_line && config_parse(&config, "", (const uint8_t *)ini, strlen(ini), &cause);
    if (ok) {
        candidate_t candidate = {.text = arena_printf(arena, "%s", text),
                                 .first_field = first_field};
        const strings_t *paths = &layout_log(&config.layouts.items[0])->key;
        VEC_EACH (i, *paths) {
            VEC_PUSH(arena, candidate.paths, arena_printf(arena, "%s", paths->items[i]));
        }
        VEC_PUSH(arena, analysis->candidates, candidate);
    }
    config_free(&config);
    const char *reason = !ok && one_line ? strstr(cause.message, "key: ") : NULL;
    return ok ||
           FAIL(error, APPSHARD_ERROR_REFUSED, "%s",
                reason ? reason : "a key is one line of field names, such as \"region, uid\"");
}

static bool read_options(appshard_analysis_t *analysis, const bson_t *opts, bson_error_t *error)
{
    const int64_t buckets = doc_has(opts, "buckets") ? doc_int(opts, "buckets") : DEFAULT_BUCKETS;
    const int64_t sample = doc_has(opts, "sample") ? doc_int(opts, "sample") : DEFAULT_SAMPLE;
    const bson_t *keys = doc_child(&analysis->arena, opts, "keys");
    if (buckets < 2 || buckets > MAX_BUCKETS || sample < 1 || sample > MAX_SAMPLE ||
        doc_is_empty(keys) || bson_count_keys(keys) > MAX_CANDIDATES ||
        !bson_empty(doc_except(&analysis->arena, opts, NAMES("keys", "buckets", "sample")))) {
        return FAIL(error, APPSHARD_ERROR_REFUSED,
                    "an analysis takes 1 to %d keys, 2 to %d buckets, and a sample of 1 to %d",
                    MAX_CANDIDATES, MAX_BUCKETS, MAX_SAMPLE);
    }
    analysis->buckets = (uint32_t)buckets;
    analysis->capacity = (size_t)sample;
    size_t fields = 0;
    DOC_EACH (key, keys) {
        if (!read_candidate(analysis, iter_string(&key), fields, error)) {
            return false;
        }
        fields += analysis->candidates.items[analysis->candidates.count - 1].paths.count;
    }
    return true;
}

appshard_analysis_t *appshard_analysis_new(const bson_t *opts, bson_error_t *error)
{
    appshard_analysis_t *analysis = bson_malloc0(sizeof *analysis);
    if (!read_options(analysis, opts, error)) {
        appshard_analysis_destroy(analysis);
        return NULL;
    }
    return analysis;
}

void appshard_analysis_destroy(appshard_analysis_t *analysis)
{
    if (analysis) {
        VEC_EACH (i, analysis->sample) {
            bson_free(analysis->sample.items[i].bytes);
        }
        arena_free(&analysis->arena);
        bson_free(analysis);
    }
}

/* The same input gives the same sample. */
static uint64_t draw_below(appshard_analysis_t *analysis, uint64_t limit)
{
    analysis->chance++;
    return XXH3_64bits(&analysis->chance, sizeof analysis->chance) % limit;
}

bool appshard_analysis_offer(appshard_analysis_t *analysis)
{
    analysis->offered++;
    analysis->next_place = analysis->sample.count < analysis->capacity
                               ? analysis->sample.count
                               : (size_t)draw_below(analysis, (uint64_t)analysis->offered);
    return analysis->next_place < analysis->capacity;
}

static void discard(appshard_analysis_t *analysis, specimen_t *specimen)
{
    analysis->sample_bytes -= specimen->length;
    bson_free(specimen->bytes);
}

void appshard_analysis_add(appshard_analysis_t *analysis, const bson_t *document)
{
    if (analysis->next_place >= analysis->capacity) {
        return;
    }
    arena_t arena = {0};
    list_t values = list_new(&arena);
    VEC_EACH (c, analysis->candidates) {
        const strings_t *paths = &analysis->candidates.items[c].paths;
        VEC_EACH (i, *paths) {
            const bson_value_t value = place_read(document, paths->items[i]);
            if (value.value_type == BSON_TYPE_ARRAY) {
                list_add_array(&values, arena_doc(&arena));
            } else {
                list_add_value(&values, value.value_type == BSON_TYPE_EOD
                                            ? &(bson_value_t){.value_type = BSON_TYPE_NULL}
                                            : &value);
            }
        }
    }
    const specimen_t specimen = {
        analysis->offered,
        memcpy(bson_malloc(values.doc->len), bson_get_data(values.doc), values.doc->len),
        values.doc->len};
    arena_free(&arena);
    analysis->sample_bytes += specimen.length;
    if (analysis->next_place < analysis->sample.count) {
        discard(analysis, &analysis->sample.items[analysis->next_place]);
        analysis->sample.items[analysis->next_place] = specimen;
    } else {
        VEC_PUSH(&analysis->arena, analysis->sample, specimen);
    }
    analysis->next_place = SIZE_MAX;
    while (analysis->sample_bytes > MAX_SAMPLE_BYTES &&
           analysis->sample.count > 1) { /* long keys */
        specimen_t *unlucky = &analysis->sample.items[draw_below(analysis, analysis->sample.count)];
        discard(analysis, unlucky);
        *unlucky = analysis->sample.items[--analysis->sample.count];
        analysis->capacity = analysis->sample.count;
    }
}

bool appshard_analysis_add_filter(appshard_analysis_t *analysis, const bson_t *filter,
                                  bson_error_t *error)
{
    if (doc_deeper_than(filter, MAX_FILTER_DEPTH) ||
        analysis->filter_bytes + filter->len + sizeof *filter > MAX_SAMPLED_FILTER_BYTES) {
        return FAIL(error, APPSHARD_ERROR_LIMIT,
                    "an analysis takes 16 MB of filters, of at most %d levels; give a part of them",
                    MAX_FILTER_DEPTH);
    }
    analysis->filter_bytes += filter->len + sizeof *filter;
    VEC_PUSH(&analysis->arena, analysis->filters, arena_copy(&analysis->arena, filter));
    return true;
}

static const bson_t *describe_spread(arena_t *arena, const appshard_analysis_t *analysis,
                                     const findings_t *findings, const spread_t *spread)
{
    list_t buckets = list_new(arena);
    for (uint32_t i = 0; i < table_bucket_count(&spread->table); i++) {
        list_add_int(&buckets, llround((double)spread->counts[i] * findings->scale));
    }
    bson_t *entry = DOC(arena, "method", BCON_UTF8(spread->method), "skew",
                        BCON_DOUBLE(spread->skew), "buckets", BCON_ARRAY(buckets.doc));
    if (spread->table.method == METHOD_RANGES) {
        list_t bounds = list_new(arena);
        VEC_EACH (i, spread->table.bounds) {
            list_add_string(&bounds, values_as_json(arena, spread->table.bounds.items[i].values,
                                                    spread->table.bounds.items[i].count));
        }
        BSON_APPEND_ARRAY(entry, "bounds", bounds.doc);
    }
    if (analysis->filters.count > 0) {
        BSON_APPEND_DOUBLE(entry, "targeted_share", spread->targeted);
    }
    return entry;
}

static const bson_t *describe(arena_t *arena, const appshard_analysis_t *analysis,
                              const candidate_t *candidate, int64_t documents,
                              const char *namespace)
{
    const findings_t findings = measure_candidate(arena, analysis, candidate, documents);
    list_t common = list_new(arena);
    for (size_t i = 0; i < MAX_COMMON && findings.common[i].count > 0; i++) {
        const common_t *item = &findings.common[i];
        list_add(&common,
                 DOC(arena, "value",
                     BCON_UTF8(values_as_json(arena, item->key->values, item->key->count)),
                     "documents", BCON_INT64(llround((double)item->count * findings.scale)),
                     "share", BCON_DOUBLE((double)item->count / (double)findings.sampled)));
    }
    list_t spreads = list_new(arena);
    for (size_t i = 0; i < SPREADS; i++) {
        list_add(&spreads, describe_spread(arena, analysis, &findings, &findings.spreads[i]));
    }
    bson_t *entry = DOC(arena, "key", BCON_UTF8(candidate->text), "cardinality",
                        BCON_INT64(llround(findings.cardinality)), "most_frequent",
                        BCON_ARRAY(common.doc), "correlation", BCON_DOUBLE(findings.correlation),
                        "missing", BCON_INT64(llround((double)findings.missing * findings.scale)),
                        "arrays", BCON_INT64(llround((double)findings.arrays * findings.scale)),
                        "types", BCON_DOCUMENT(findings.types), "even_skew",
                        BCON_DOUBLE(findings.even_skew), "spreads", BCON_ARRAY(spreads.doc));
    append_verdict(arena, analysis, candidate, &findings, namespace, entry);
    return entry;
}

static int compare_positions(const void *left, const void *right)
{
    const int64_t a = ((const specimen_t *)left)->position;
    const int64_t b = ((const specimen_t *)right)->position;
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
    arena_t arena = {0};
    list_t keys = list_new(&arena);
    if (sampled > 0) {
        qsort(analysis->sample.items, analysis->sample.count, sizeof(specimen_t),
              compare_positions);
    }
    for (size_t i = 0; sampled > 0 && i < analysis->candidates.count; i++) {
        const arena_t mark = arena;
        list_add(&keys, describe(&arena, analysis, &analysis->candidates.items[i], documents,
                                 name_space ? name_space : "DATABASE.NAME"));
        arena_rewind(&arena, &mark);
    }
    bson_init(reply);
    BCON_APPEND(reply, "documents", BCON_INT64(documents), "sampled", BCON_INT64(sampled),
                "estimated", BCON_BOOL(sampled < documents), "filters",
                BCON_INT64((int64_t)analysis->filters.count), "keys", BCON_ARRAY(keys.doc));
    arena_free(&arena);
}
