/* Holds an analysis's input: its candidate keys, a reservoir sample of documents, and filters. */
#include "analysis/analysis.h"

#include "base/error.h"
#include "config/config.h"
#include "plan/filter.h"
#include <xxhash.h>

enum {
    DEFAULT_BUCKETS = 256,
    DEFAULT_SAMPLE = 100000,
    MAX_SAMPLE = 200000,
    MAX_CANDIDATES = 16,
    MAX_SAMPLE_BYTES = 40 << 20,
    MAX_SAMPLED_FILTER_BYTES = 16 << 20
};

static void add_candidate(appshard_analysis_t *analysis, const char *text, const strings_t *paths,
                          size_t first_field)
{
    arena_t *arena = &analysis->arena;
    candidate_t candidate = {.text = arena_printf(arena, "%s", text), .first_field = first_field};
    VEC_EACH (i, *paths) {
        VEC_PUSH(arena, candidate.paths, arena_printf(arena, "%s", paths->items[i]));
    }
    VEC_PUSH(arena, analysis->candidates, candidate);
}

/* `reason` may be NULL. */
static bool refuse_candidate(const char *reason, bson_error_t *error)
{
    return FAIL(error, APPSHARD_ERROR_REFUSED, "%s",
                reason ? reason : "a key is one line of field names, such as \"region, uid\"");
}

/* The key is parsed as part of a small shard.ini, so that the section which the report proposes is
 * sure to load. */
static bool read_candidate(appshard_analysis_t *analysis, const char *text, size_t first_field,
                           bson_error_t *error)
{
    if (!text || strpbrk(text, "\r\n")) {
        return refuse_candidate(NULL, error);
    }
    const char *ini =
        arena_printf(&analysis->arena, "[collection c]\nnamespace = d.c\nkey = %s", text);
    config_t config = {0};
    bson_error_t cause;
    if (!config_parse(&config, "", (const uint8_t *)ini, strlen(ini), &cause)) {
        config_free(&config);
        return refuse_candidate(strstr(cause.message, "key: "), error);
    }
    add_candidate(analysis, text, &layout_log(&config.layouts.items[0])->key, first_field);
    config_free(&config);
    return true;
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

/* The random numbers are hashes of a counter, so that the same input gives the same sample. */
static uint64_t draw_below(appshard_analysis_t *analysis, uint64_t limit)
{
    analysis->draws++;
    return XXH3_64bits(&analysis->draws, sizeof analysis->draws) % limit;
}

bool appshard_analysis_offer(appshard_analysis_t *analysis)
{
    analysis->offered++;
    if (analysis->sample.count < analysis->capacity) {
        analysis->next_slot = analysis->sample.count;
    } else {
        analysis->next_slot = (size_t)draw_below(analysis, (uint64_t)analysis->offered);
    }
    return analysis->next_slot < analysis->capacity;
}

static void discard(appshard_analysis_t *analysis, sampled_doc_t *doc)
{
    analysis->sample_bytes -= doc->length;
    bson_free(doc->bytes);
}

/* Keeps only what the candidates read. An array is kept as an empty one, and a missing value as
 * null. */
static sampled_doc_t extract_key_values(const appshard_analysis_t *analysis, const bson_t *document)
{
    arena_t arena = {0};
    list_t values = list_new(&arena);
    VEC_EACH (c, analysis->candidates) {
        const strings_t *paths = &analysis->candidates.items[c].paths;
        VEC_EACH (i, *paths) {
            const bson_value_t value = place_read(document, paths->items[i]);
            if (value.value_type == BSON_TYPE_ARRAY) {
                list_add_array(&values, arena_doc(&arena));
            } else if (value.value_type == BSON_TYPE_EOD) {
                list_add_value(&values, &(bson_value_t){.value_type = BSON_TYPE_NULL});
            } else {
                list_add_value(&values, &value);
            }
        }
    }
    const sampled_doc_t doc = {.position = analysis->offered,
                               .bytes = bson_malloc(values.doc->len),
                               .length = values.doc->len};
    memcpy(doc.bytes, bson_get_data(values.doc), doc.length);
    arena_free(&arena);
    return doc;
}

/* Long keys can fill the memory limit before the sample is full. Random documents are then dropped,
 * and the capacity is lowered to what is left. */
static void shrink_to_memory_limit(appshard_analysis_t *analysis)
{
    while (analysis->sample_bytes > MAX_SAMPLE_BYTES && analysis->sample.count > 1) {
        sampled_doc_t *dropped =
            &analysis->sample.items[draw_below(analysis, analysis->sample.count)];
        discard(analysis, dropped);
        analysis->sample.count--;
        *dropped = analysis->sample.items[analysis->sample.count];
        analysis->capacity = analysis->sample.count;
    }
}

void appshard_analysis_add(appshard_analysis_t *analysis, const bson_t *document)
{
    if (analysis->next_slot >= analysis->capacity) {
        return;
    }
    const sampled_doc_t doc = extract_key_values(analysis, document);
    analysis->sample_bytes += doc.length;
    if (analysis->next_slot < analysis->sample.count) {
        discard(analysis, &analysis->sample.items[analysis->next_slot]);
        analysis->sample.items[analysis->next_slot] = doc;
    } else {
        VEC_PUSH(&analysis->arena, analysis->sample, doc);
    }
    analysis->next_slot = SIZE_MAX;
    shrink_to_memory_limit(analysis);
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
