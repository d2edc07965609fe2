/* Describes a table's collection names as a regular expression, for the server to match. */
#include "layout/names.h"

#include <ctype.h>

const char *regex_escape(arena_t *arena, const char *text)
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

static const char *bucket_text(arena_t *arena, const table_t *table, uint32_t bucket)
{
    const partition_t partition = {.bucket = (uint16_t)bucket};
    return strrchr(partition_name(arena, "", table, partition), '_') + 1;
}

/* Matches the label of the last bucket, and every lower one. A lower label either has fewer digits,
 * or starts as the last one does and then has a lower digit. */
static const char *buckets_regex(arena_t *arena, const table_t *table)
{
    const char *last = bucket_text(arena, table, table_bucket_count(table) - 1);
    const char *digit = table->suffix == SUFFIX_BINARY ? "[01]" : "[0-9]";
    const int width = (int)strlen(last);
    const bool widens = strlen(bucket_text(arena, table, 0)) < strlen(last);
    const char *choices = widens ? arena_printf(arena, "%s|%s{%d}", last, digit, width - 1) : last;
    for (int i = widens ? 1 : 0; i < width; i++) {
        if (last[i] != '0') {
            choices = arena_printf(arena, "%s|%.*s[0-%c]%s{%d}", choices, i, last, last[i] - 1,
                                   digit, width - i - 1);
        }
    }
    return choices;
}

static const char *periods_regex(arena_t *arena, const table_t *table)
{
    if (table->period == PERIOD_WEEK) {
        return "undated|[0-9]{4}w(?:0[1-9]|[1-4][0-9]|5[0-3])";
    }
    if (table->period == PERIOD_MONTH) {
        return "undated|[0-9]{4}(?:0[1-9]|1[0-2])";
    }
    const char *leap_year =
        "[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00";
    const char *usual_day = "(?:0[1-9]|1[0-2])(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])(?:29|30)|"
                            "(?:0[13578]|1[02])31";
    return arena_printf(arena, "undated|(?:[0-9]{4}(?:%s)|(?:%s)0229)%s", usual_day, leap_year,
                        table->period == PERIOD_HOUR ? "(?:[01][0-9]|2[0-3])" : "");
}

const char *partition_suffix_regex(arena_t *arena, const table_t *table)
{
    const char *pattern = "";
    if (table->split_field) {
        const char *values = value_label(table, table->split_values.count);
        VEC_EACH (i, table->split_values) {
            values = arena_printf(arena, "%s|%s", values,
                                  regex_escape(arena, table->split_values.items[i].label));
        }
        pattern = arena_printf(arena, "_(?:%s)", values);
    }
    if (table->period != PERIOD_NONE) {
        pattern = arena_printf(arena, "%s_(?:%s)", pattern, periods_regex(arena, table));
    }
    if (table->key.count > 0) {
        pattern = arena_printf(arena, "%s_(?:%s)", pattern, buckets_regex(arena, table));
    }
    return pattern;
}

const char *partition_names_regex(arena_t *arena, const char *logical, const table_t *table)
{
    /* All names start with the one that the table would have if it were not split. */
    const table_t unsplit = {.name = table->name,
                             .generation = table->generation,
                             .state = table->state,
                             .is_staged = table->is_staged};
    const char *prefix = partition_name(arena, logical, &unsplit, (partition_t){0});
    return arena_printf(arena, "^%s%s\\z", regex_escape(arena, prefix),
                        partition_suffix_regex(arena, table));
}
