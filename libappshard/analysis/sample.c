/* Holds an analysis's input: a reservoir sample of documents, a summary of their fields, and
 * filters. */
#include "analysis/analysis.h"

#include "base/error.h"
#include "plan/filter.h"
#include <xxhash.h>

enum {
    MAX_SUMMARIZED_FIELDS = 256,
    MAX_SAMPLE_BYTES = 40 << 20,
    MAX_SAMPLED_FILTER_BYTES = 16 << 20
};

appshard_analysis_t *appshard_analysis_new(const bson_t *opts, bson_error_t *error)
{
    appshard_analysis_t *analysis = bson_malloc0(sizeof *analysis);
    if (!analysis_read_options(analysis, opts, error)) {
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

static field_summary_t *find_or_add_summary(appshard_analysis_t *analysis, const char *name)
{
    VEC_EACH (i, analysis->fields) {
        if (strcmp(analysis->fields.items[i].name, name) == 0) {
            return &analysis->fields.items[i];
        }
    }
    if (analysis->fields.count == MAX_SUMMARIZED_FIELDS) {
        return NULL;
    }
    const field_summary_t summary = {.name = arena_printf(&analysis->arena, "%s", name)};
    VEC_PUSH(&analysis->arena, analysis->fields, summary);
    return &analysis->fields.items[analysis->fields.count - 1];
}

static void summarize_fields(appshard_analysis_t *analysis, const bson_t *document)
{
    analysis->summarized++;
    analysis->summarized_bytes += document->len;
    DOC_EACH (field, document) {
        field_summary_t *summary = find_or_add_summary(analysis, bson_iter_key(&field));
        if (!summary) {
            continue;
        }
        bson_iter_t next = field;
        const uint32_t end = bson_iter_next(&next) ? bson_iter_offset(&next) : document->len;
        summary->bytes += end - bson_iter_offset(&field);
        summary->dates += BSON_ITER_HOLDS_DATE_TIME(&field) ? 1 : 0;
        summary->is_nested |= BSON_ITER_HOLDS_ARRAY(&field) || BSON_ITER_HOLDS_DOCUMENT(&field);
    }
}

void appshard_analysis_add(appshard_analysis_t *analysis, const bson_t *document)
{
    if (analysis->next_slot >= analysis->capacity) {
        return;
    }
    if (analysis->queries.count > 0) {
        summarize_fields(analysis, document);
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
