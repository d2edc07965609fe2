/* How well a key would spread the documents, from a sample of them. */
#ifndef APPSHARD_ANALYSIS_ANALYSIS_H
#define APPSHARD_ANALYSIS_ANALYSIS_H

#include "base/doc.h"
#include "layout/placement.h"

#include <appshard.h>

typedef struct {
    int64_t position; /* among those that were offered */
    uint8_t *bytes;   /* a document of each candidate's fields, under their numbers */
    uint32_t length;
} specimen_t;

typedef struct {
    const char *text; /* as it was given */
    strings_t paths;
    size_t first_field; /* the number of its first path in a specimen */
} candidate_t;

struct appshard_analysis {
    arena_t arena;
    VEC(candidate_t) candidates;
    uint32_t buckets;
    size_t capacity;
    VEC(specimen_t) sample;
    size_t sample_bytes;
    size_t next_place;
    int64_t offered;
    uint64_t chance;
    docs_t filters;
    size_t filter_bytes;
};

/* One document's key. */
typedef struct {
    const bson_value_t *values;
    uint32_t count;
    uint32_t order; /* of insertion, within the sample */
} sampled_key_t;

typedef struct {
    const char *method;
    table_t table;
    int64_t *counts; /* for each bucket, in the sample */
    double skew;
    double targeted; /* the share of the filters */
} spread_t;

enum { SPREAD_CHARSUM, SPREAD_XXH3, SPREAD_RANGES, SPREADS, MAX_COMMON = 5 };

typedef struct {
    const sampled_key_t *key;
    size_t count;
} common_t;

typedef struct {
    size_t sampled;
    double scale; /* documents for each one that was sampled */
    size_t missing;
    size_t arrays;
    bson_t *types; /* of the values that are there: name and count */
    bool mixed;
    double cardinality;
    common_t common[MAX_COMMON];
    double correlation; /* of the key's order with the order of insertion */
    double even_skew;   /* what chance alone gives in a sample of this size */
    spread_t spreads[SPREADS];
} findings_t;

/* The sample must be in order of position. */
findings_t measure_candidate(arena_t *arena, const appshard_analysis_t *analysis,
                             const candidate_t *candidate, int64_t documents);

/* Appends `flags`, `verdict`, `advice` and `section`. */
void append_verdict(arena_t *arena, const appshard_analysis_t *analysis,
                    const candidate_t *candidate, const findings_t *findings, const char *namespace,
                    bson_t *entry);

/* A value, or the values of a compound key, as shard.ini takes them for `bounds`. */
const char *values_as_json(arena_t *arena, const bson_value_t *values, size_t count);

#endif
