/* The analysis judges how evenly candidate keys would distribute a collection. sample.c keeps a
 * random sample of the documents, measure.c works out the figures of each candidate, verdict.c puts
 * them into words, and report.c assembles the report. Given the program's queries, which queries.c
 * reads, proposal.c adds a whole layout. */
#ifndef APPSHARD_ANALYSIS_ANALYSIS_H
#define APPSHARD_ANALYSIS_ANALYSIS_H

#include "base/doc.h"
#include "layout/placement.h"

#include <appshard.h>

typedef struct {
    int64_t position; /* Its number among the documents that were offered, from 1. */
    uint8_t *bytes;   /* A BSON array of its values for the paths of all candidates. It is owned. */
    uint32_t length;
} sampled_doc_t;

typedef struct {
    const char *text; /* The key as the caller spelled it. */
    strings_t paths;
    size_t first_field; /* The index of its first path in the array of a sampled document. */
} candidate_t;

/* What a layout needs to know of one of the program's queries. */
typedef struct {
    strings_t equalities; /* The paths that its filter compares with one value, or with a list. */
    strings_t sorted;     /* The top-level fields of its sort. */
    strings_t matched;    /* Those of its filter. */
    strings_t returned;   /* Those of its projection. */
    bool needs_document;  /* It has no such projection, or a filter that rows cannot decide. */
} query_t;

/* What the added documents show of one top-level field. */
typedef struct {
    const char *name;
    int64_t bytes;
    int64_t dates;
    bool is_nested; /* It is an array or a document in some. */
} field_summary_t;

struct appshard_analysis {
    arena_t arena;
    VEC(candidate_t) candidates;
    uint32_t buckets; /* The number of buckets that the caller asked for. */
    size_t capacity;  /* The most documents in the sample. It shrinks if the keys are long. */
    VEC(sampled_doc_t) sample;
    size_t sample_bytes;
    size_t
        next_slot; /* Where the offered document goes. At or past `capacity`, it is not wanted. */
    int64_t offered;
    uint64_t draws; /* The count of random numbers so far, which is the generator's state. */
    docs_t filters;
    size_t filter_bytes;

    VEC(query_t) queries;
    const char *retain; /* As shard.ini spells it, or NULL. */
    int64_t retain_seconds;
    const char *time_field; /* The caller's choice, or NULL. */
    int64_t inserts;        /* The documents that were inserted in the time of the queries. */
    const bson_t *indexes;  /* The key patterns that the collection has, or NULL. */
    VEC(field_summary_t) fields;
    int64_t summarized; /* The documents in `fields`, and their bytes. */
    int64_t summarized_bytes;
};

/* One document's key. */
typedef struct {
    const bson_value_t *values;
    uint32_t count;
    uint32_t order; /* Its rank within the sample, in the order of insertion. */
} sampled_key_t;

/* How one method would distribute the sample over buckets. The report calls it a spread. */
typedef struct {
    const char *method;
    table_t table;
    int64_t *counts; /* The number of sampled documents in each bucket. */
    double skew;     /* The fullest bucket, as a multiple of the mean. */
    double targeted; /* The share of the filters that would not read every bucket. */
} distribution_t;

enum { DISTRIBUTION_CHARSUM, DISTRIBUTION_XXH3, DISTRIBUTION_RANGES, DISTRIBUTION_COUNT };
enum { MAX_COMMON_KEYS = 5 };

typedef struct {
    const sampled_key_t *key;
    size_t count;
} common_key_t;

/* The figures of one candidate. Its counts are of the sample, except `types` and `cardinality`,
 * which are estimates for the whole collection. */
typedef struct {
    size_t sampled;
    double scale;   /* The number of documents that each sampled one stands for. */
    size_t missing; /* The documents in which a key field is missing or null. */
    size_t arrays;  /* The documents in which a key field is, or lies in, an array. */
    bson_t *types;  /* For each path, the count of each type but null and array. */
    bool mixed;     /* Some path has values of several types. */
    double cardinality;
    common_key_t common[MAX_COMMON_KEYS]; /* The most frequent come first. Unused ones count 0. */
    double correlation; /* How the key's order follows the order of insertion, from -1 to 1. */
    double even_skew;   /* The skew that chance alone gives in a sample of this size. */
    distribution_t distributions[DISTRIBUTION_COUNT];
} findings_t;

/* The sample must not be empty, and must be in order of position. `documents` is the size of the
 * whole collection. The findings point into the arena and the sample. */
findings_t measure_candidate(arena_t *arena, const appshard_analysis_t *analysis,
                             const candidate_t *candidate, int64_t documents);

/* Appends `flags`, `verdict`, `advice`, `method` and `section` to a candidate's entry. */
void append_verdict(arena_t *arena, const appshard_analysis_t *analysis,
                    const candidate_t *candidate, const findings_t *findings, const char *namespace,
                    bson_t *entry);

bool analysis_read_options(appshard_analysis_t *analysis, const bson_t *opts, bson_error_t *error);

/* Whether shard.ini can have the path in a list just as it is. */
bool path_is_plain(const char *path);
/* Adds a find, or another command that has a filter, which may be an entry of the profiler. */
bool queries_add(appshard_analysis_t *analysis, const bson_t *query, bson_error_t *error);
/* Returns the paths of all equalities but `_id`, with the most frequent first. */
strings_t queries_equalities(arena_t *arena, const appshard_analysis_t *analysis);

/* Returns the report's `proposal`. `keys` are the report's entries for the candidates. */
const bson_t *propose_layout(arena_t *arena, const appshard_analysis_t *analysis,
                             const bson_t *keys, int64_t documents, const char *namespace);

/* Returns a value, or the values of a compound key, as shard.ini takes them for `bounds`. */
const char *values_as_json(arena_t *arena, const bson_value_t *values, size_t count);

#endif
