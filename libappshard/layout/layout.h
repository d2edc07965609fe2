/* How one logical collection is stored: a log table and its query tables. Immutable once made. */
#ifndef APPSHARD_LAYOUT_LAYOUT_H
#define APPSHARD_LAYOUT_LAYOUT_H

#include "base/arena.h"

enum {
    MAX_KEY_FIELDS = 8,
    MAX_BUCKETS = 1024,
    MAX_CHARSUM_BUCKETS = 256,
    MAX_SPLIT_VALUES = 1023,
    MAX_COLLECTIONS_PER_PERIOD = 16384,
    MAX_TABLES = 32,
};

/* Where each database keeps the records of its layouts. */
#define LAYOUTS_COLLECTION "appshard_layouts"

typedef enum { METHOD_CHARSUM, METHOD_XXH3, METHOD_RANGES } method_t;
typedef enum { PERIOD_NONE, PERIOD_HOUR, PERIOD_DAY } period_unit_t;
typedef enum { SUFFIX_DECIMAL, SUFFIX_BINARY } suffix_t;
typedef enum { SERVES_ALL, SERVES_COVERED } serves_t;
typedef enum { MISSING_KEY_ACCEPT, MISSING_KEY_REJECT } missing_key_t;
typedef enum { SCATTER_ALLOW, SCATTER_WARN, SCATTER_REJECT } scatter_t;

/* A reshard builds a table, and retires the one that it replaces. */
typedef enum { TABLE_READY, TABLE_BUILDING, TABLE_RETIRED } table_state_t;

/* The words for those values, in their order; NULL ends each list. */
extern const char *const METHOD_WORDS[],
    *const PERIOD_WORDS[], *const SUFFIX_WORDS[], *const SERVES_WORDS[],
                                                      *const MISSING_KEY_WORDS[],
                                                          *const SCATTER_WORDS[],
                                                              *const STATE_WORDS[];

/* Values for the first fields of a key. */
typedef struct {
    bson_value_t values[MAX_KEY_FIELDS];
    size_t count;
} tuple_t;

typedef struct {
    bson_value_t value;
    const char *label; /* as it stands in a collection's name */
} split_value_t;

/* What may change without moving a document. */
typedef struct {
    serves_t serves;
    missing_key_t missing_key;
    scatter_t scatter;
    docs_t indexes; /* key patterns */
} policy_t;

typedef struct {
    const char *name; /* "" for the log table */
    uint32_t generation;
    table_state_t state;
    strings_t fields; /* a query table's top-level fields, sorted */

    strings_t key;
    method_t method;
    VEC(uint32_t) counts; /* hashed: buckets for each key field */
    VEC(tuple_t) bounds;  /* ranged: where each bucket but the first starts */
    suffix_t suffix;

    const char *split_field;
    VEC(split_value_t) split_values;

    period_unit_t period;
    const char *time_field; /* set only with a period */

    policy_t policy;
} table_t;

/* Some collections of one table, and the shards that they belong on. */
typedef struct {
    const char *name;
    const char *table;
    strings_t shards;
    uint32_t first_bucket;
    uint32_t last_bucket;
    strings_t values;       /* labels; none for all */
    int32_t newest_periods; /* 0 for all */
} zone_t;

typedef struct {
    const char *section;
    const char *database;
    const char *pattern; /* the collection's name, with `*` for any text */
    const char *time_field;
    int64_t retain_seconds; /* 0: for ever */
    VEC(table_t) tables;    /* the log table, then the query tables by name */
    VEC(zone_t) zones;      /* the first that fits counts */
} layout_t;

typedef VEC(const table_t *) tables_t;

/* From 0, all tables; from 1, the query tables. */
tables_t layout_tables_from(arena_t *arena, const layout_t *layout, size_t first);
const table_t *layout_log(const layout_t *layout);
const table_t *layout_table(const layout_t *layout, const char *name);
bool layout_has_query_tables(const layout_t *layout);
period_unit_t layout_longest_period(const layout_t *layout);
/* The paths that place a document in any table. */
strings_t layout_partition_keys(arena_t *arena, const layout_t *layout);
/* The top-level fields that any query table copies. */
strings_t layout_copied_fields(arena_t *arena, const layout_t *layout);

/* Returns the projection that keeps `_id` and the partition key of every table. */
bson_t *partition_key_projection(arena_t *arena, const layout_t *layout);

bool table_is_log(const table_t *table);
bool table_is_split(const table_t *table);
uint32_t table_bucket_count(const table_t *table);
uint32_t table_value_count(const table_t *table); /* with `other` */
strings_t table_partition_key(arena_t *arena, const table_t *table);
/* The key patterns of the indexes that the layout itself wants on a table. */
docs_t table_indexes(arena_t *arena, const layout_t *layout, const table_t *table);

/* The position of a word in one of the lists above, in any letter case; or -1. */
int word_index(const char *const *words, const char *word);

/* Whether it needs one for a purge. */
bool table_has_time_index(const layout_t *layout, const table_t *table);

/* With tables of its own, whose generation and state may be changed. */
layout_t layout_copy(arena_t *arena, const layout_t *layout);

#endif
