/* Builds the names of physical collections, and takes them apart again. */
#include "layout/names.h"

#include "layout/period.h"
#include "layout/wildcard.h"

enum { NUMBER_LABEL_BYTES = 16, MAX_PARTS = 6 };

static const char OTHER[] = "other";

static size_t bucket_label_width(const table_t *table, uint32_t bucket)
{
    if (table->suffix == SUFFIX_DECIMAL) {
        return bucket > 999 ? 4 : 3;
    }
    size_t width = 8;
    while ((1U << width) < table_bucket_count(table)) {
        width++;
    }
    return width;
}

static void bucket_label(const table_t *table, uint32_t bucket, char label[NUMBER_LABEL_BYTES])
{
    const uint32_t base = table->suffix == SUFFIX_BINARY ? 2 : 10;
    const size_t width = bucket_label_width(table, bucket);
    label[width] = '\0';
    for (size_t i = width; i > 0; i--) {
        label[i - 1] = (char)('0' + bucket % base);
        bucket /= base;
    }
}

static void generation_label(uint32_t generation, bool retired, char label[NUMBER_LABEL_BYTES])
{
    bson_snprintf(label, NUMBER_LABEL_BYTES, "%s%" PRIu32, retired ? "old" : "g", generation);
}

const char *value_label(const table_t *table, size_t value)
{
    return value < table->split_values.count ? table->split_values.items[value].label : OTHER;
}

/* Joins the parts that are not empty with underscores. Every routed call builds names, so this
 * avoids the cost of printf. */
static const char *join(arena_t *arena, const char *const parts[MAX_PARTS])
{
    size_t size = 1;
    for (size_t i = 0; i < MAX_PARTS; i++) {
        size += strlen(parts[i]) + 1;
    }
    char *name = arena_alloc(arena, size);
    char *end = stpcpy(name, parts[0]);
    for (size_t i = 1; i < MAX_PARTS; i++) {
        if (parts[i][0]) {
            *end++ = '_';
            end = stpcpy(end, parts[i]);
        }
    }
    return name;
}

const char *table_title(arena_t *arena, const char *logical, const table_t *table)
{
    return join(arena, (const char *const[MAX_PARTS]){logical, table->name, "", "", "", ""});
}

const char *partition_name(arena_t *arena, const char *logical, const table_t *table,
                           partition_t partition)
{
    char generation[NUMBER_LABEL_BYTES] = "";
    char period[PERIOD_LABEL_BYTES] = "";
    char bucket[NUMBER_LABEL_BYTES] = "";
    if (table->generation > 1 || table->state == TABLE_RETIRED) {
        generation_label(table->generation, table->state == TABLE_RETIRED, generation);
    }
    if (table->period != PERIOD_NONE) {
        period_label(table->period, partition.period, period);
    }
    if (table->key.count > 0) {
        bucket_label(table, partition.bucket, bucket);
    }
    if (table->is_staged) {
        logical = arena_printf(arena, "%s" STAGED_INFIX, logical);
    }
    const char *value = table->split_field ? value_label(table, partition.value) : "";
    return join(arena, (const char *const[MAX_PARTS]){logical, table->name, generation, value,
                                                      period, bucket});
}

strings_t partition_names(arena_t *arena, const char *logical, const table_t *table,
                          const partitions_t *partitions)
{
    strings_t names = {0};
    VEC_EACH (i, *partitions) {
        VEC_PUSH(arena, names, partition_name(arena, logical, table, partitions->items[i]));
    }
    return names;
}

partitions_t partitions_of_period(arena_t *arena, const table_t *table, int32_t period)
{
    partitions_t partitions = {0};
    partition_t partition = {.period = table->period == PERIOD_NONE ? 0 : period};
    for (partition.value = 0; partition.value < table_value_count(table); partition.value++) {
        for (partition.bucket = 0; partition.bucket < table_bucket_count(table);
             partition.bucket++) {
            VEC_PUSH(arena, partitions, partition);
        }
    }
    return partitions;
}

/* The logical name may hold underscores itself, so a name is parsed from its end. The first
 * `length` bytes of `text` are what is left of it. */
typedef struct {
    const char *text;
    size_t length;
} remainder_t;

/* Removes an underscore and the part from the end, if they are there. The other take functions read
 * a number leniently and then take its proper label, which rejects any other spelling. */
static bool take_part(remainder_t *rest, const char *part)
{
    const size_t length = strlen(part);
    if (rest->length <= length || rest->text[rest->length - length - 1] != '_' ||
        memcmp(rest->text + rest->length - length, part, length) != 0) {
        return false;
    }
    rest->length -= length + 1;
    return true;
}

static const char *last_part(const remainder_t *rest)
{
    const char *start = rest->text + rest->length;
    while (start > rest->text && start[-1] != '_') {
        start--;
    }
    return start;
}

static bool take_bucket(remainder_t *rest, const table_t *table, uint16_t *bucket)
{
    const unsigned long number =
        strtoul(last_part(rest), NULL, table->suffix == SUFFIX_BINARY ? 2 : 10);
    if (number >= table_bucket_count(table)) {
        return false;
    }
    char label[NUMBER_LABEL_BYTES];
    *bucket = (uint16_t)number;
    bucket_label(table, *bucket, label);
    return take_part(rest, label);
}

static bool take_period(remainder_t *rest, const table_t *table, int32_t *period)
{
    const char *start = last_part(rest);
    if (!period_parse(table->period, start, (size_t)(rest->text + rest->length - start), period)) {
        return false;
    }
    char label[PERIOD_LABEL_BYTES];
    period_label(table->period, *period, label);
    return take_part(rest, label);
}

static bool take_generation(remainder_t *rest, parsed_name_t *parsed)
{
    const char *start = last_part(rest);
    char label[NUMBER_LABEL_BYTES];
    parsed->retired = *start == 'o';
    const char *digits = start + strspn(start, "gold"); /* This skips "g" or "old". */
    parsed->generation = (uint32_t)strtoul(digits, NULL, 10);
    /* The first generation has a label only once it is retired. */
    const uint32_t first_labelled = parsed->retired ? 1 : 2;
    if (parsed->generation < first_labelled) {
        return false;
    }
    generation_label(parsed->generation, parsed->retired, label);
    return take_part(rest, label);
}

bool name_ends_as_generation(const char *name)
{
    return take_generation(&(remainder_t){name, strlen(name)}, &(parsed_name_t){0});
}

bool name_starts_as_generation(const char *name)
{
    /* The first part is tested as the last part of a made-up name. */
    char first[NUMBER_LABEL_BYTES];
    bson_snprintf(first, sizeof first, "x_%.*s", (int)strcspn(name, "_"), name);
    return name_ends_as_generation(first);
}

typedef bool (*name_matcher_t)(const char *pattern, const char *name, size_t length);

/* Whether what is left is a logical name that matches, followed by the query table's name if there
 * is one. */
static bool is_title(remainder_t rest, const char *pattern, name_matcher_t matches,
                     const table_t *table, parsed_name_t *parsed)
{
    if (!table_is_log(table) && !take_part(&rest, table->name)) {
        return false;
    }
    const size_t infix = strlen(STAGED_INFIX);
    parsed->staged =
        rest.length > infix && memcmp(rest.text + rest.length - infix, STAGED_INFIX, infix) == 0;
    return matches(pattern, rest.text, rest.length - (parsed->staged ? infix : 0));
}

static bool parse_name(const char *name, const char *pattern, name_matcher_t matches,
                       const table_t *table, parsed_name_t *parsed)
{
    remainder_t rest = {name, strlen(name)};
    *parsed = (parsed_name_t){0};
    if (table->key.count > 0 && !take_bucket(&rest, table, &parsed->partition.bucket)) {
        return false;
    }
    if (table->period != PERIOD_NONE && !take_period(&rest, table, &parsed->partition.period)) {
        return false;
    }
    /* A value's label may hold underscores, so each label is tried, with a generation before it and
     * without one. */
    for (; parsed->partition.value < table_value_count(table); parsed->partition.value++) {
        remainder_t head = rest;
        if (table->split_field && !take_part(&head, value_label(table, parsed->partition.value))) {
            continue;
        }
        remainder_t title = head;
        if (take_generation(&title, parsed) && is_title(title, pattern, matches, table, parsed)) {
            return true;
        }
        parsed->generation = 1;
        parsed->retired = false;
        if (is_title(head, pattern, matches, table, parsed)) {
            return true;
        }
    }
    return false;
}

bool name_parse(const char *name, const char *pattern, const table_t *table, parsed_name_t *parsed)
{
    return parse_name(name, pattern, pattern_matches, table, parsed);
}

/* A logical name that a program chose may itself hold a `*`, so it must not be used as a
 * pattern. */
static bool is_same_name(const char *logical, const char *name, size_t length)
{
    return strlen(logical) == length && memcmp(logical, name, length) == 0;
}

bool name_is_partition(const char *name, const char *logical, const table_t *table,
                       partition_t *partition)
{
    parsed_name_t parsed;
    const bool is_of_table = parse_name(name, logical, is_same_name, table, &parsed);
    *partition = parsed.partition;
    return is_of_table && parsed.generation == table->generation &&
           parsed.staged == table->is_staged && parsed.retired == (table->state == TABLE_RETIRED);
}
