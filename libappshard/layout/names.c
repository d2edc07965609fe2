#include "layout/names.h"

#include "layout/period.h"
#include "layout/wildcard.h"

enum { NUMBER_LABEL_BYTES = 16, MAX_PARTS = 6 };

static const char OTHER[] = "other";

static void bucket_label(const table_t *table, uint32_t bucket, char label[NUMBER_LABEL_BYTES])
{
    const bool binary = table->suffix == SUFFIX_BINARY;
    const uint32_t base = binary ? 2 : 10;
    size_t width = bucket > 999 ? 4 : 3;
    if (binary) {
        width = 8;
        while ((1U << width) < table_bucket_count(table)) {
            width++;
        }
    }
    label[width] = '\0';
    for (; width-- > 0; bucket /= base) {
        label[width] = (char)('0' + bucket % base);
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

/* Joins the parts that are not empty. Each call passes here, so it avoids printf. */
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

/* A name is read from its end, and `length` is what is left of it. */
typedef struct {
    const char *text;
    size_t length;
} remainder_t;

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
    parsed->generation = (uint32_t)strtoul(start + strspn(start, "gold"), NULL, 10);
    generation_label(parsed->generation, parsed->retired, label);
    return parsed->generation > (parsed->retired ? 0U : 1U) && take_part(rest, label);
}

bool name_ends_as_generation(const char *name)
{
    return take_generation(&(remainder_t){name, strlen(name)}, &(parsed_name_t){0});
}

bool name_starts_as_generation(const char *name)
{
    char first[NUMBER_LABEL_BYTES];
    bson_snprintf(first, sizeof first, "x_%.*s", (int)strcspn(name, "_"), name);
    return name_ends_as_generation(first);
}

typedef bool (*fits_fn)(const char *pattern, const char *name, size_t length);

static bool is_title(remainder_t rest, const char *pattern, fits_fn fits, const table_t *table)
{
    return (table_is_log(table) || take_part(&rest, table->name)) &&
           fits(pattern, rest.text, rest.length);
}

static bool parse(const char *name, const char *pattern, fits_fn fits, const table_t *table,
                  parsed_name_t *parsed)
{
    remainder_t rest = {name, strlen(name)};
    *parsed = (parsed_name_t){0};
    if ((table->key.count > 0 && !take_bucket(&rest, table, &parsed->partition.bucket)) ||
        (table->period != PERIOD_NONE && !take_period(&rest, table, &parsed->partition.period))) {
        return false;
    }
    for (; parsed->partition.value < table_value_count(table); parsed->partition.value++) {
        remainder_t head = rest;
        if (table->split_field && !take_part(&head, value_label(table, parsed->partition.value))) {
            continue;
        }
        remainder_t title = head;
        if (take_generation(&title, parsed) && is_title(title, pattern, fits, table)) {
            return true;
        }
        parsed->generation = 1;
        parsed->retired = false;
        if (is_title(head, pattern, fits, table)) {
            return true;
        }
    }
    return false;
}

bool name_parse(const char *name, const char *pattern, const table_t *table, parsed_name_t *parsed)
{
    return parse(name, pattern, pattern_matches, table, parsed);
}

/* A name chosen at run time may itself hold a star. */
static bool is_same(const char *logical, const char *name, size_t length)
{
    return strlen(logical) == length && memcmp(logical, name, length) == 0;
}

bool name_is_partition(const char *name, const char *logical, const table_t *table,
                       partition_t *partition)
{
    parsed_name_t parsed;
    const bool found = parse(name, logical, is_same, table, &parsed) &&
                       parsed.generation == table->generation &&
                       parsed.retired == (table->state == TABLE_RETIRED);
    *partition = parsed.partition;
    return found;
}
