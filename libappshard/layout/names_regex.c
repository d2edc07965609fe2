#include "layout/names.h"

#include <ctype.h>

static const char *quote_for_pattern(arena_t *arena, const char *text)
{
    char *quoted = arena_alloc(arena, 2 * strlen(text) + 1);
    for (char *to = quoted; *text; text++) {
        if ((uint8_t)*text < 0x80 && !isalnum((unsigned char)*text)) {
            *to++ = '\\';
        }
        *to++ = *text;
    }
    return quoted;
}

const char *names_pattern(arena_t *arena, const char *logical, const table_t *table)
{
    table_t unsplit = {.name = table->name, .generation = table->generation, .state = table->state};
    const char *pattern = arena_printf(
        arena, "^%s",
        quote_for_pattern(arena, partition_name(arena, logical, &unsplit, (partition_t){0})));
    if (table->split_field) {
        const char *values = "other";
        VEC_EACH (i, table->split_values) {
            values = arena_printf(arena, "%s|%s", values,
                                  quote_for_pattern(arena, table->split_values.items[i].label));
        }
        pattern = arena_printf(arena, "%s_(%s)", pattern, values);
    }
    if (table->period != PERIOD_NONE) {
        pattern = arena_printf(arena, "%s_(undated|[0-9]{%d})", pattern,
                               table->period == PERIOD_HOUR ? 10 : 8);
    }
    if (table->key.count > 0) {
        const char *first =
            strrchr(partition_name(arena, logical, table, (partition_t){0}), '_') + 1;
        const char *last =
            strrchr(
                partition_name(arena, logical, table,
                               (partition_t){.bucket = (uint16_t)(table_bucket_count(table) - 1)}),
                '_') +
            1;
        pattern = arena_printf(arena, "%s_[0-9]{%zu,%zu}", pattern, strlen(first), strlen(last));
    }
    return arena_printf(arena, "%s$", pattern);
}
