/* Reads the options of an analysis: its candidate keys, the program's queries, and its sizes. */
#include "analysis/analysis.h"

#include "base/error.h"
#include "config/config.h"

enum { DEFAULT_BUCKETS = 256, DEFAULT_SAMPLE = 100000, MAX_SAMPLE = 200000, MAX_CANDIDATES = 16 };

static void add_candidate(appshard_analysis_t *analysis, const char *text, const strings_t *paths)
{
    arena_t *arena = &analysis->arena;
    candidate_t candidate = {.text = arena_printf(arena, "%s", text)};
    VEC_EACH (i, analysis->candidates) {
        candidate.first_field += analysis->candidates.items[i].paths.count;
    }
    VEC_EACH (i, *paths) {
        VEC_PUSH(arena, candidate.paths, arena_printf(arena, "%s", paths->items[i]));
    }
    VEC_PUSH(arena, analysis->candidates, candidate);
}

/* Each setting is parsed as part of a small shard.ini, so that what the report proposes is sure to
 * load. The caller frees `config`, after a failure too. */
static bool parse_setting(arena_t *arena, const char *key, const char *text, config_t *config,
                          bson_error_t *error)
{
    const char *reason = NULL;
    bson_error_t cause;
    if (text && !strpbrk(text, "\r\n")) {
        const char *ini =
            arena_printf(arena, "[collection c]\nnamespace = d.c\n%s%s = %s",
                         strcmp(key, "retain") == 0 ? "time_field = t\n" : "", key, text);
        if (config_parse(config, "", (const uint8_t *)ini, strlen(ini), &cause)) {
            return true;
        }
        reason = strstr(cause.message, arena_printf(arena, "%s: ", key));
    }
    if (reason) {
        return FAIL(error, APPSHARD_ERROR_REFUSED, "%s", reason);
    }
    return FAIL(error, APPSHARD_ERROR_REFUSED, "a %s is one line, as shard.ini has it", key);
}

static bool read_candidate(appshard_analysis_t *analysis, const char *text, bson_error_t *error)
{
    config_t config = {0};
    const bool ok = parse_setting(&analysis->arena, "key", text, &config, error);
    if (ok) {
        add_candidate(analysis, text, &layout_log(&config.layouts.items[0])->key);
    }
    config_free(&config);
    return ok;
}

static bool read_retention(appshard_analysis_t *analysis, const bson_t *opts, bson_error_t *error)
{
    arena_t *arena = &analysis->arena;
    const char *time_field = doc_string(opts, "timeField");
    if (doc_has(opts, "timeField") && (!time_field || !path_is_plain(time_field))) {
        return FAIL(error, APPSHARD_ERROR_REFUSED, "the time field must be one field's name");
    }
    analysis->time_field = time_field ? arena_printf(arena, "%s", time_field) : NULL;
    if (!doc_has(opts, "retain")) {
        return true;
    }
    config_t config = {0};
    const bool ok = parse_setting(arena, "retain", doc_string(opts, "retain"), &config, error);
    if (ok) {
        analysis->retain = arena_printf(arena, "%s", doc_string(opts, "retain"));
        analysis->retain_seconds = config.layouts.items[0].retain_seconds;
    }
    config_free(&config);
    return ok;
}

/* Without keys of the caller's, those of the queries are the candidates. */
static bool read_queries(appshard_analysis_t *analysis, const bson_t *queries, bson_error_t *error)
{
    arena_t *arena = &analysis->arena;
    DOC_EACH (query, queries) {
        if (!queries_add(analysis, iter_doc(arena, &query), error)) {
            return false;
        }
    }
    if (analysis->candidates.count > 0) {
        return true;
    }
    const strings_t paths = queries_equalities(arena, analysis);
    for (size_t i = 0; i < BSON_MIN(paths.count, (size_t)MAX_CANDIDATES); i++) {
        const strings_t key = {.items = &paths.items[i], .count = 1};
        add_candidate(analysis, paths.items[i], &key);
    }
    return true;
}

bool analysis_read_options(appshard_analysis_t *analysis, const bson_t *opts, bson_error_t *error)
{
    const int64_t buckets = doc_has(opts, "buckets") ? doc_int(opts, "buckets") : DEFAULT_BUCKETS;
    const int64_t sample = doc_has(opts, "sample") ? doc_int(opts, "sample") : DEFAULT_SAMPLE;
    const bson_t *keys = doc_child(&analysis->arena, opts, "keys");
    const bson_t *queries = doc_child(&analysis->arena, opts, "queries");
    const bson_t *unknown = doc_except(
        &analysis->arena, opts,
        NAMES("keys", "buckets", "sample", "queries", "retain", "timeField", "inserts", "indexes"));
    if (buckets < 2 || buckets > MAX_BUCKETS || sample < 1 || sample > MAX_SAMPLE ||
        (doc_is_empty(keys) && doc_is_empty(queries)) ||
        (keys && bson_count_keys(keys) > MAX_CANDIDATES) || !bson_empty(unknown)) {
        return FAIL(
            error, APPSHARD_ERROR_REFUSED,
            "an analysis takes queries or 1 to %d keys, 2 to %d buckets, and a sample of 1 to %d",
            MAX_CANDIDATES, MAX_BUCKETS, MAX_SAMPLE);
    }
    analysis->buckets = (uint32_t)buckets;
    analysis->capacity = (size_t)sample;
    analysis->inserts = doc_int(opts, "inserts");
    analysis->indexes = arena_copy(&analysis->arena, doc_child(&analysis->arena, opts, "indexes"));
    DOC_EACH (key, keys) {
        if (!read_candidate(analysis, iter_string(&key), error)) {
            return false;
        }
    }
    if (!read_queries(analysis, queries, error)) {
        return false;
    }
    return read_retention(analysis, opts, error);
}
