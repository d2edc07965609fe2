/* Runs a history on a plain collection and on a layout, and compares them after every step. */
#ifndef TESTS_DIFFERENTIAL_COMPARE_H
#define TESTS_DIFFERENTIAL_COMPARE_H

#include "support/steps.h"

enum { MAX_QUERY_TABLES = 4 };

/* What the comparison must know of one [collection] section of layouts.ini. */
typedef struct {
    char name[32]; /* The section's name is also that of its database. */
    bool log_is_split;
    bool has_covering_index;
    char query_tables[MAX_QUERY_TABLES][64]; /* logical collection names */
    size_t query_table_count;
} layout_t;

typedef struct {
    side_t plain; /* The oracle: one collection, used through the driver alone. */
    side_t split; /* The same collection under the layout. */
    const layout_t *layout;
    bool standalone;
    bool cluster;
    size_t calls;             /* made so far on each side */
    size_t known_differences; /* steps so far that differed in a way that the manual lists */
} comparison_t;

/* Empties both sides, and runs the steps of `history` until one differs. Returns a description of
 * the difference, which the caller frees with bson_free(), or NULL if there was none. It calls
 * json_release(), so `history` must not be one of the documents that this frees. */
char *compare_history(comparison_t *comparison, const bson_t *history);

#endif
