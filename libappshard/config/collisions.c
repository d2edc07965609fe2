/* Finds collisions by trial: it lists the names of one table, and parses each as the other's. */
#include "config/collisions.h"

#include "layout/names.h"
#include "layout/period.h"
#include "layout/wildcard.h"

/* Whether `owner` would take a name of another table, whose title is `title`, for one of its own.
 *
 * A logical name with a `*` matches the titles of many other tables, but the lookup gives those
 * tables priority. So such a log table collides only where its own suffixes fit the name, and the
 * name is not simply the other table's title with those suffixes. */
static bool claims(arena_t *arena, const named_table_t *owner, const char *title, const char *name)
{
    const bool gives_way = strchr(owner->pattern, '*') && table_is_log(owner->table);
    parsed_name_t parsed;
    const bool is_partition = name_parse(name, owner->pattern, owner->table, &parsed);
    if (gives_way) {
        return is_partition && table_is_partitioned(owner->table) &&
               !name_parse(name, title, owner->table, &parsed);
    }
    return is_partition ||
           pattern_matches(table_title(arena, owner->pattern, owner->table), name, strlen(name));
}

/* Returns a name of `source` that `owner` claims, or NULL. */
static const char *find_claimed(arena_t *arena, const named_table_t *source,
                                const named_table_t *owner)
{
    const char *logical = pattern_sample(arena, source->pattern);
    const char *title = table_title(arena, logical, source->table);
    if (claims(arena, owner, title, title)) {
        return title;
    }
    /* One dated period stands for all of them. */
    const int32_t periods[] = {PERIOD_UNDATED, 0};
    const size_t period_count = source->table->period == PERIOD_NONE ? 1 : COUNT_OF(periods);
    for (size_t i = 0; i < period_count; i++) {
        const partitions_t partitions = partitions_of_period(arena, source->table, periods[i]);
        VEC_EACH (j, partitions) {
            const char *name = partition_name(arena, logical, source->table, partitions.items[j]);
            if (claims(arena, owner, title, name)) {
                return name;
            }
        }
    }
    return NULL;
}

static const char *find_collision(arena_t *arena, const named_table_t *left,
                                  const named_table_t *right)
{
    /* Every name of a table starts with its title, which rules out most pairs cheaply. */
    const char *left_names =
        arena_printf(arena, "%s*", table_title(arena, left->pattern, left->table));
    const char *right_names =
        arena_printf(arena, "%s*", table_title(arena, right->pattern, right->table));
    if (!patterns_overlap(left_names, right_names)) {
        return NULL;
    }
    const char *name = find_claimed(arena, left, right);
    if (name) {
        return name;
    }
    return find_claimed(arena, right, left);
}

const char *colliding_name(arena_t *arena, const named_table_t *left, const named_table_t *right)
{
    arena_t temporary = {0};
    const char *name = find_collision(&temporary, left, right);
    if (name) {
        name = arena_strndup(arena, name, strlen(name));
    }
    arena_free(&temporary);
    return name;
}

const char *colliding_label(const named_table_t *named)
{
    const table_t *table = named->table;
    if (!strchr(named->pattern, '*')) {
        return NULL;
    }
    const size_t count = table_value_count(table);
    for (size_t i = 0; i < count; i++) {
        for (const char *tail = strchr(value_label(table, i), '_'); tail;
             tail = strchr(tail + 1, '_')) {
            for (size_t j = 0; j < count; j++) {
                if (strcmp(tail + 1, value_label(table, j)) == 0) {
                    return value_label(table, i);
                }
            }
        }
    }
    return NULL;
}

size_t longest_name(const named_table_t *named)
{
    arena_t temporary = {0};
    table_t table = *named->table;
    table.generation = 999;
    table.state = TABLE_RETIRED;
    size_t longest = 0;
    partition_t partition = {.bucket = (uint16_t)(table_bucket_count(&table) - 1)};
    for (; partition.value < table_value_count(&table); partition.value++) {
        const size_t length = strlen(partition_name(&temporary, named->pattern, &table, partition));
        longest = BSON_MAX(longest, length);
    }
    arena_free(&temporary);
    return longest;
}
