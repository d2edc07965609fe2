/* The names of physical collections: <name>[_<query>][_g<N>][_<value>][_<period>][_<bucket>].
 * A retired table has _old<N> in place of _g<N>, and a staged log has STAGED_INFIX after <name>.
 * `logical` is the logical collection's name. */
#ifndef APPSHARD_LAYOUT_NAMES_H
#define APPSHARD_LAYOUT_NAMES_H

#include "layout/placement.h"

#define STAGED_INFIX ".appshard_new"

/* Returns what a table is called: "clicks" for the log, "clicks_by_uid" for a query table. */
const char *table_title(arena_t *arena, const char *logical, const table_t *table);
/* Returns the split value at that index as a name spells it, and "other" past the last one. */
const char *value_label(const table_t *table, size_t value);
const char *partition_name(arena_t *arena, const char *logical, const table_t *table,
                           partition_t partition);
strings_t partition_names(arena_t *arena, const char *logical, const table_t *table,
                          const partitions_t *partitions);
/* Returns every partition of one period. `period` is ignored where the table has none. */
partitions_t partitions_of_period(arena_t *arena, const table_t *table, int32_t period);

typedef struct {
    uint32_t generation;
    bool retired;
    bool staged;
    partition_t partition;
} parsed_name_t;

/* Whether the name is one of the table's, in any generation, for a logical name that fits the
 * pattern. `parsed` has a meaning only if it is. */
bool name_parse(const char *name, const char *pattern, const table_t *table, parsed_name_t *parsed);
/* Whether the name is one of the table's, in its own generation and for exactly this logical name.
 * `partition` has a meaning only if it is. */
bool name_is_partition(const char *name, const char *logical, const table_t *table,
                       partition_t *partition);

/* Whether the first, or the last, part of a name looks like a generation, such as "g2" or
 * "old1". */
bool name_starts_as_generation(const char *name);
bool name_ends_as_generation(const char *name);

/* Returns a regular expression that matches just this text. */
const char *regex_escape(arena_t *arena, const char *text);
/* Returns a regular expression for all that follows the generation in a name. It has no anchors or
 * captures. */
const char *partition_suffix_regex(arena_t *arena, const table_t *table);
/* Returns a regular expression that matches exactly the names of the table's own generation. */
const char *partition_names_regex(arena_t *arena, const char *logical, const table_t *table);

#endif
