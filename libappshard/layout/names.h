/* Physical names: <name>[_<query>][_g<N>][_<value>][_<period>][_<bucket>]. A retired table has
 * _old<N> for its generation. */
#ifndef APPSHARD_LAYOUT_NAMES_H
#define APPSHARD_LAYOUT_NAMES_H

#include "layout/placement.h"

/* What a table goes by: "clicks" for the log, "clicks_by_uid" for a query table. */
const char *table_title(scratch_t *scratch, const char *logical, const table_t *table);
/* A split value as it stands in a name. */
const char *value_label(const table_t *table, size_t value);
const char *cell_name(scratch_t *scratch, const char *logical, const table_t *table, cell_t cell);
strings_t cell_names(scratch_t *scratch, const char *logical, const table_t *table,
                     const cells_t *cells);
/* Every cell of one period, which is ignored where the table has none. */
cells_t cells_of_period(scratch_t *scratch, const table_t *table, int32_t period);

typedef struct {
    uint32_t generation;
    bool retired;
    cell_t cell;
} parsed_name_t;

/* Whether the name is one of the table's, in any generation, for a logical name that fits the
 * pattern. */
bool name_parse(const char *name, const char *pattern, const table_t *table, parsed_name_t *parsed);
/* The same for one logical name and the table's own generation. */
bool name_is_cell(const char *name, const char *logical, const table_t *table, cell_t *cell);

/* Whether its first or last part is such as "g2" or "old1". */
bool name_starts_as_generation(const char *name);
bool name_ends_as_generation(const char *name);

/* A regular expression for the names of the table's own generation. */
const char *names_pattern(scratch_t *scratch, const char *logical, const table_t *table);

#endif
