/* Plays a history on a plain collection and on a layout, and compares after every step. */
#ifndef TESTS_DIFFERENTIAL_REFEREE_H
#define TESTS_DIFFERENTIAL_REFEREE_H

#include "support/steps.h"

enum { MAX_QUERY_TABLES = 4 };

typedef struct {
    char name[32];
    bool log_is_split;
    bool has_covering_index;
    char query_tables[MAX_QUERY_TABLES][64];
    size_t query_table_count;
} layout_t;

typedef struct {
    side_t plain;
    side_t split;
    const layout_t *layout;
    bool standalone;
    bool cluster;
    size_t calls;
    size_t known_differences;
} match_t;

/* NULL when there is no difference; otherwise what it is, for bson_free(). */
char *referee_play(match_t *match, const bson_t *history);

#endif
