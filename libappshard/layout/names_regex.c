/* Describes a table's collection names as a regular expression, for the server to match. */
#include "layout/names.h"

#include <ctype.h>

static const char *escape_regex(arena_t *arena, const char *text)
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

static size_t bucket_digits(arena_t *arena, const char *logical, const table_t *table,
                            uint32_t bucket)
{
    const partition_t partition = {.bucket = (uint16_t)bucket};
    const char *name = partition_name(arena, logical, table, partition);
    return strlen(strrchr(name, '_') + 1);
}

const char *partition_names_regex(arena_t *arena, const char *logical, const table_t *table)
{
    /* All names start with the one that the table would have if it were not split. */
    const table_t unsplit = {
        .name = table->name, .generation = table->generation, .state = table->state};
    const char *prefix = partition_name(arena, logical, &unsplit, (partition_t){0});
    const char *pattern = arena_printf(arena, "^%s", escape_regex(arena, prefix));
    if (table->split_field) {
        const char *values = "other";
        VEC_EACH (i, table->split_values) {
            values = arena_printf(arena, "%s|%s", values,
                                  escape_regex(arena, table->split_values.items[i].label));
        }
        pattern = arena_printf(arena, "%s_(%s)", pattern, values);
    }
    if (table->period != PERIOD_NONE) {
        pattern = arena_printf(arena, "%s_(undated|[0-9]{%d})", pattern,
                               table->period == PERIOD_HOUR ? 10 : 8);
    }
    if (table->key.count > 0) {
        const size_t fewest = bucket_digits(arena, logical, table, 0);
        const size_t most = bucket_digits(arena, logical, table, table_bucket_count(table) - 1);
        pattern = arena_printf(arena, "%s_[0-9]{%zu,%zu}", pattern, fewest, most);
    }
    return arena_printf(arena, "%s$", pattern);
}
