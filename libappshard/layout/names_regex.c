#include "layout/names.h"

#include <ctype.h>

static const char *quote_for_pattern(scratch_t *scratch, const char *text)
{
    char *quoted = scratch_alloc(scratch, 2 * strlen(text) + 1);
    for (char *to = quoted; *text; text++) {
        if ((uint8_t)*text < 0x80 && !isalnum((unsigned char)*text)) {
            *to++ = '\\';
        }
        *to++ = *text;
    }
    return quoted;
}

const char *names_pattern(scratch_t *scratch, const char *logical, const table_t *table)
{
    table_t unsplit = {.name = table->name, .generation = table->generation, .state = table->state};
    const char *pattern = scratch_printf(
        scratch, "^%s",
        quote_for_pattern(scratch, cell_name(scratch, logical, &unsplit, (cell_t){0})));
    if (table->split_field) {
        const char *values = "other";
        VEC_EACH (i, table->split_values) {
            values = scratch_printf(scratch, "%s|%s", values,
                                    quote_for_pattern(scratch, table->split_values.items[i].label));
        }
        pattern = scratch_printf(scratch, "%s_(%s)", pattern, values);
    }
    if (table->period != PERIOD_NONE) {
        pattern = scratch_printf(scratch, "%s_(undated|[0-9]{%d})", pattern,
                                 table->period == PERIOD_HOUR ? 10 : 8);
    }
    if (table->key.count > 0) {
        const char *first = strrchr(cell_name(scratch, logical, table, (cell_t){0}), '_') + 1;
        const char *last =
            strrchr(cell_name(scratch, logical, table,
                              (cell_t){.bucket = (uint16_t)(table_bucket_count(table) - 1)}),
                    '_') +
            1;
        pattern =
            scratch_printf(scratch, "%s_[0-9]{%zu,%zu}", pattern, strlen(first), strlen(last));
    }
    return scratch_printf(scratch, "%s$", pattern);
}
