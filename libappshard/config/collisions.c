#include "config/collisions.h"

#include "layout/names.h"
#include "layout/period.h"
#include "layout/wildcard.h"

/* A pattern gives way to the names of other tables, so only its suffixes can collide. */
static bool claims(arena_t *arena, const named_table_t *owner, const char *title, const char *name)
{
    const bool gives_way = strchr(owner->pattern, '*') && table_is_log(owner->table);
    parsed_name_t parsed;
    if (name_parse(name, owner->pattern, owner->table, &parsed)) {
        return !gives_way ||
               (table_is_split(owner->table) && !name_parse(name, title, owner->table, &parsed));
    }
    return !gives_way &&
           pattern_matches(table_title(arena, owner->pattern, owner->table), name, strlen(name));
}

static const char *find_claimed(arena_t *arena, const named_table_t *source,
                                const named_table_t *owner)
{
    const char *logical = pattern_sample(arena, source->pattern);
    const char *title = table_title(arena, logical, source->table);
    if (claims(arena, owner, title, title)) {
        return title;
    }
    const int32_t periods[] = {PERIOD_UNDATED, 0};
    for (size_t i = 0; i < (source->table->period == PERIOD_NONE ? 1U : 2U); i++) {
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

const char *tables_collide(arena_t *arena, const named_table_t *left, const named_table_t *right)
{
    arena_t work = {0};
    const char *name = NULL;
    const char *left_names =
        arena_printf(&work, "%s*", table_title(&work, left->pattern, left->table));
    const char *right_names =
        arena_printf(&work, "%s*", table_title(&work, right->pattern, right->table));
    if (patterns_overlap(left_names, right_names)) {
        name = find_claimed(&work, left, right);
        name = name ? name : find_claimed(&work, right, left);
    }
    name = name ? arena_strndup(arena, name, strlen(name)) : NULL;
    arena_free(&work);
    return name;
}

const char *labels_collide(const named_table_t *named)
{
    const table_t *table = named->table;
    const size_t count = strchr(named->pattern, '*') ? table_value_count(table) : 0;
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
    arena_t work = {0};
    table_t table = *named->table;
    table.generation = 999;
    table.state = TABLE_RETIRED;
    size_t longest = 0;
    partition_t partition = {.bucket = (uint16_t)(table_bucket_count(&table) - 1)};
    for (; partition.value < table_value_count(&table); partition.value++) {
        const size_t length = strlen(partition_name(&work, named->pattern, &table, partition));
        longest = BSON_MAX(longest, length);
    }
    arena_free(&work);
    return longest;
}
