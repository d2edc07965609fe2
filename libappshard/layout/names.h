/* Physical names: <name>[_<query>][_g<N>][_<value>][_<period>][_<bucket>]. A retired table has
 * _old<N> for its generation. */
#ifndef APPSHARD_LAYOUT_NAMES_H
#define APPSHARD_LAYOUT_NAMES_H

#include "layout/placement.h"

/* What a table goes by: "clicks" for the log, "clicks_by_uid" for a query table. */
const char *table_title(arena_t *arena, const char *logical, const table_t *table);
/* A split value as it stands in a name. */
const char *value_label(const table_t *table, size_t value);
const char *partition_name(arena_t *arena, const char *logical, const table_t *table,
                           partition_t partition);
strings_t partition_names(arena_t *arena, const char *logical, const table_t *table,
                          const partitions_t *partitions);
/* Every partition of one period, which is ignored where the table has none. */
partitions_t partitions_of_period(arena_t *arena, const table_t *table, int32_t period);

typedef struct {
    uint32_t generation;
    bool retired;
    partition_t partition;
} parsed_name_t;

/* Whether the name is one of the table's, in any generation, for a logical name that fits the
 * pattern. */
bool name_parse(const char *name, const char *pattern, const table_t *table, parsed_name_t *parsed);
/* The same for one logical name and the table's own generation. */
bool name_is_partition(const char *name, const char *logical, const table_t *table,
                       partition_t *partition);

/* Whether its first or last part is such as "g2" or "old1". */
bool name_starts_as_generation(const char *name);
bool name_ends_as_generation(const char *name);

/* A regular expression for the names of the table's own generation. */
const char *names_pattern(arena_t *arena, const char *logical, const table_t *table);

#endif
