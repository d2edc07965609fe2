/* A layout says how one logical collection is stored. It is immutable once made.
 *
 * The log table holds the whole documents. Each query table holds a row for each document, with
 * some of its fields. A table is split along up to three axes: a bucket of its key, the value of
 * its split field, and a period of its time field. Those fields are its partition key, and each
 * combination of the axes is a partition, which is one physical collection. */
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
    DEFAULT_MAX_UNION = 4096,
    DEFAULT_MAX_STRAY_PERIODS = 32,
};

/* Each database keeps the records of its layouts in this collection. */
#define LAYOUTS_COLLECTION "appshard_layouts"

/* How a key gives a bucket. The hash methods come first; layout/hash.h says how to add one. */
typedef enum { METHOD_CHARSUM, METHOD_XXH3, METHOD_RANGES } method_t;

/* These are the values of the settings `period`, `suffix`, `serves`, `missing_key` and `scatter`.
 * The first of each is the default. docs/configuration.md explains them. */
typedef enum { PERIOD_NONE, PERIOD_HOUR, PERIOD_DAY, PERIOD_WEEK, PERIOD_MONTH } period_unit_t;
enum { PERIOD_UNITS = PERIOD_MONTH + 1 };
typedef enum { SUFFIX_DECIMAL, SUFFIX_BINARY } suffix_t;
typedef enum { SERVES_ALL, SERVES_COVERED } serves_t;
typedef enum { MISSING_KEY_ACCEPT, MISSING_KEY_REJECT } missing_key_t;
typedef enum { SCATTER_ALLOW, SCATTER_WARN, SCATTER_REJECT } scatter_t;

/* A reshard builds a table, and retires the one that it replaces. */
typedef enum { TABLE_READY, TABLE_BUILDING, TABLE_RETIRED } table_state_t;

/* shard.ini and the record spell the values of those enums with these words. Each list is in the
 * order of its enum, and ends with NULL. */
extern const char *const METHOD_WORDS[];
extern const char *const PERIOD_WORDS[];
extern const char *const SUFFIX_WORDS[];
extern const char *const SERVES_WORDS[];
extern const char *const MISSING_KEY_WORDS[];
extern const char *const SCATTER_WORDS[];
extern const char *const STATE_WORDS[];

/* Returns the position of a word in such a list, in any letter case, or -1. `word` may be NULL. */
int word_index(const char *const *words, const char *word);

/* The values of a key's fields, or of its first few. */
typedef struct {
    bson_value_t values[MAX_KEY_FIELDS];
    size_t count;
} tuple_t;

typedef struct {
    bson_value_t value;
    const char *label; /* The value as a collection's name spells it. */
} split_value_t;

/* The settings of a table that may change without moving a document. Only those of its indexes are
 * stored. */
typedef struct {
    serves_t serves;
    missing_key_t missing_key;
    scatter_t scatter;
    docs_t indexes; /* The key patterns of the `index` settings. */
    /* The time field, where a purge needs an index to find old documents; otherwise NULL. */
    const char *time_index;
} policy_t;

typedef struct {
    const char *name;    /* It is "" for the log table. */
    uint32_t generation; /* It starts at 1, and gives a resharded table new collection names. */
    table_state_t state;
    /* A new log is filled under names of its own, and renamed at the switch. So a change stream can
     * tell a copy from a program's write by the name alone. */
    bool is_staged;
    strings_t fields; /* The top-level fields that a query table copies, sorted. */

    strings_t key; /* The paths that choose the bucket. A table without buckets has none. */
    method_t method;
    VEC(uint32_t) counts; /* For a hashed key, the number of buckets of each field. */
    VEC(tuple_t) bounds;  /* For a ranged key, where each bucket but the first starts. */
    suffix_t suffix;

    const char *split_field;         /* It is NULL where the table is not split by value. */
    VEC(split_value_t) split_values; /* All unlisted values share one more, called `other`. */

    period_unit_t period;
    const char *time_field; /* It is NULL where the table has no period. */

    policy_t policy;
} table_t;

/* A zone names some partitions of one table, and the shards that they belong on. */
typedef struct {
    const char *name;
    const char *table;
    strings_t shards;
    uint32_t first_bucket;
    uint32_t last_bucket;   /* The range includes this bucket. */
    strings_t values;       /* The labels of its split values. An empty list means all. */
    int32_t newest_periods; /* The number of recent periods that it takes, or 0 for all. */
} zone_t;

typedef struct {
    const char *section; /* The NAME of its [collection NAME] section. */
    const char *database;
    const char *pattern; /* The logical collection's name, with `*` for any text. */
    const char *time_field;
    int64_t retain_seconds;     /* A purge removes older documents. With 0, all are kept. */
    bool inserts_log_first;     /* `atomic_inserts = no`: an insert does without a transaction. */
    uint32_t max_union;         /* It is 0 for the default; see layout_max_union(). */
    uint32_t max_stray_periods; /* See catalog/admission.h. */
    bool wants_view;            /* `view = yes`, or what the record says; see layout_has_view(). */
    bool is_plain;              /* See layout_plain(). */
    VEC(table_t) tables;        /* The log table, and then the query tables in order of name. */
    VEC(zone_t) zones;          /* A partition belongs to the first zone that it fits. */
} layout_t;

typedef VEC(const table_t *) tables_t;

/* Returns all tables where `first` is 0, and the query tables where it is 1. */
tables_t layout_tables_from(arena_t *arena, const layout_t *layout, size_t first);
const table_t *layout_log(const layout_t *layout);
/* Returns the table of that name, or NULL. The log table's name is "". */
const table_t *layout_table(const layout_t *layout, const char *name);
bool layout_has_query_tables(const layout_t *layout);
/* Whether that one field, which may be NULL, decides a document's collection in the table. */
bool table_is_divided_only_by(const table_t *table, const char *path);
/* Whether the layout is more than one collection. */
bool layout_spans_collections(const layout_t *layout);
/* Whether a view of the log has the logical name. A log that is not split has that name itself. */
bool layout_has_view(const layout_t *layout);
/* Returns the most collections that one pipeline may name. */
uint32_t layout_max_union(const layout_t *layout);
period_unit_t layout_longest_period(const layout_t *layout);
/* Returns the paths that are in the partition key of any table, each once. */
strings_t layout_partition_keys(arena_t *arena, const layout_t *layout);
/* Returns the top-level fields that any query table copies, each once. */
strings_t layout_copied_fields(arena_t *arena, const layout_t *layout);

/* Returns the projection that keeps `_id` and the partition key of every table. */
bson_t *partition_key_projection(arena_t *arena, const layout_t *layout);
/* Returns the projection that keeps `_id` and the partition key of this table alone. */
bson_t *table_partition_key_projection(arena_t *arena, const table_t *table);

bool table_is_log(const table_t *table);
/* Whether the table has a key, a split field or a period. */
bool table_is_partitioned(const table_t *table);
/* Whether the table is one collection, and that has the logical name. */
bool table_has_logical_name(const table_t *table);
/* Returns the table under the names that it has, or will have, in use. */
table_t table_unstaged(const table_t *table);
/* Returns 1 for a table without a key. */
uint32_t table_bucket_count(const table_t *table);
/* Counts `other` too, so it returns 1 for a table without a split field. */
uint32_t table_value_count(const table_t *table);
size_t table_collections_per_period(const table_t *table);
/* Returns the paths that choose a document's partition: the key, the split field and the time
 * field. */
strings_t table_partition_key(arena_t *arena, const table_t *table);
/* Returns the key patterns of the indexes that the layout itself wants on a table. */
docs_t table_indexes(arena_t *arena, const table_t *table);

/* Returns a copy with its own array of tables, so that their generation and state may be changed.
 * All else is shared with the original. */
layout_t layout_copy(arena_t *arena, const layout_t *layout);

/* Returns the plain layout, which a collection has before its adoption and after `unsplit`: one
 * collection under the logical name, to which the library adds nothing. Any client may change its
 * indexes and options, so those in its record do not count. */
layout_t layout_plain(arena_t *arena, const layout_t *configured);

#endif
