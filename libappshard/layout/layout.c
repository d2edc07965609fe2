/* Answers questions about a layout and its tables. */
#include "layout/layout.h"

#include "base/doc.h"
#include "base/path.h"

#include <assert.h>
#include <strings.h>

const char *const METHOD_WORDS[] = {"charsum", "xxh3", "ranges", NULL};
const char *const PERIOD_WORDS[] = {"none", "hour", "day", "week", "month", NULL};
const char *const SUFFIX_WORDS[] = {"decimal", "binary", NULL};
const char *const SERVES_WORDS[] = {"all", "covered", NULL};
const char *const MISSING_KEY_WORDS[] = {"accept", "reject", NULL};
const char *const SCATTER_WORDS[] = {"allow", "warn", "reject", NULL};
const char *const STATE_WORDS[] = {"ready", "building", "retired", NULL};

static_assert(COUNT_OF(METHOD_WORDS) - 1 == METHOD_RANGES + 1,
              "METHOD_WORDS needs a word for each method_t, and METHOD_RANGES must be the last");

int word_index(const char *const *words, const char *word)
{
    for (int i = 0; word && words[i]; i++) {
        if (strcasecmp(words[i], word) == 0) {
            return i;
        }
    }
    return -1;
}

tables_t layout_tables_from(arena_t *arena, const layout_t *layout, size_t first)
{
    tables_t tables = {0};
    for (size_t i = first; i < layout->tables.count; i++) {
        VEC_PUSH(arena, tables, &layout->tables.items[i]);
    }
    return tables;
}

const table_t *layout_log(const layout_t *layout)
{
    return &layout->tables.items[0];
}

const table_t *layout_table(const layout_t *layout, const char *name)
{
    VEC_EACH (i, layout->tables) {
        if (strcmp(layout->tables.items[i].name, name) == 0) {
            return &layout->tables.items[i];
        }
    }
    return NULL;
}

bool layout_has_query_tables(const layout_t *layout)
{
    return layout->tables.count > 1;
}

bool layout_spans_collections(const layout_t *layout)
{
    return layout_has_query_tables(layout) || table_is_partitioned(layout_log(layout));
}

bool layout_has_view(const layout_t *layout)
{
    return layout->wants_view && table_is_partitioned(layout_log(layout));
}

uint32_t layout_max_union(const layout_t *layout)
{
    return layout->max_union > 0 ? layout->max_union : DEFAULT_MAX_UNION;
}

period_unit_t layout_longest_period(const layout_t *layout)
{
    period_unit_t longest = PERIOD_NONE;
    VEC_EACH (i, layout->tables) {
        longest = BSON_MAX(longest, layout->tables.items[i].period);
    }
    return longest;
}

static void add_all_once(arena_t *arena, strings_t *all, const strings_t *more)
{
    VEC_EACH (i, *more) {
        strings_add_once(arena, all, more->items[i]);
    }
}

strings_t layout_partition_keys(arena_t *arena, const layout_t *layout)
{
    strings_t all = {0};
    VEC_EACH (i, layout->tables) {
        const strings_t paths = table_partition_key(arena, &layout->tables.items[i]);
        add_all_once(arena, &all, &paths);
    }
    return all;
}

strings_t layout_copied_fields(arena_t *arena, const layout_t *layout)
{
    strings_t all = {0};
    VEC_EACH (i, layout->tables) {
        add_all_once(arena, &all, &layout->tables.items[i].fields);
    }
    return all;
}

static bson_t *id_and_roots_projection(arena_t *arena, const strings_t *paths)
{
    strings_t fields = {0};
    VEC_PUSH(arena, fields, "_id");
    VEC_EACH (i, *paths) {
        strings_add_once(arena, &fields, path_root(arena, paths->items[i]));
    }
    return projection_of(arena, &fields);
}

bson_t *partition_key_projection(arena_t *arena, const layout_t *layout)
{
    const strings_t paths = layout_partition_keys(arena, layout);
    return id_and_roots_projection(arena, &paths);
}

bson_t *table_partition_key_projection(arena_t *arena, const table_t *table)
{
    const strings_t paths = table_partition_key(arena, table);
    return id_and_roots_projection(arena, &paths);
}

bool table_is_log(const table_t *table)
{
    return table->name[0] == '\0';
}

bool table_is_partitioned(const table_t *table)
{
    return table->key.count > 0 || table->split_field || table->period != PERIOD_NONE;
}

bool table_has_logical_name(const table_t *table)
{
    return table_is_log(table) && !table_is_partitioned(table) && table->generation == 1 &&
           table->state != TABLE_RETIRED;
}

table_t table_unstaged(const table_t *table)
{
    table_t unstaged = *table;
    unstaged.is_staged = false;
    return unstaged;
}

uint32_t table_bucket_count(const table_t *table)
{
    uint32_t count = (uint32_t)table->bounds.count + 1;
    VEC_EACH (i, table->counts) {
        count *= table->counts.items[i];
    }
    return count;
}

uint32_t table_value_count(const table_t *table)
{
    return (uint32_t)table->split_values.count + 1;
}

size_t table_collections_per_period(const table_t *table)
{
    return (size_t)table_value_count(table) * table_bucket_count(table);
}

strings_t table_partition_key(arena_t *arena, const table_t *table)
{
    strings_t paths = {0};
    add_all_once(arena, &paths, &table->key);
    if (table->split_field) {
        strings_add_once(arena, &paths, table->split_field);
    }
    if (table->time_field) {
        strings_add_once(arena, &paths, table->time_field);
    }
    return paths;
}

static bool index_starts_with(const bson_t *index, const strings_t *paths)
{
    bson_iter_t field = doc_iter(index);
    VEC_EACH (i, *paths) {
        if (!bson_iter_next(&field) || !iter_is(&field, paths->items[i])) {
            return false;
        }
    }
    return true;
}

/* An index that starts with the same fields serves the same reads, and `_id` always has one. */
static void add_index_unless_served(arena_t *arena, docs_t *indexes, const strings_t *paths)
{
    if (paths->count == 0 || (paths->count == 1 && strcmp(paths->items[0], "_id") == 0)) {
        return;
    }
    VEC_EACH (i, *indexes) {
        if (index_starts_with(indexes->items[i], paths)) {
            return;
        }
    }
    VEC_PUSH(arena, *indexes, projection_of(arena, paths));
}

docs_t table_indexes(arena_t *arena, const table_t *table)
{
    docs_t indexes = {0};
    VEC_EACH (i, table->policy.indexes) {
        VEC_PUSH(arena, indexes, table->policy.indexes.items[i]);
    }
    add_index_unless_served(arena, &indexes, &table->key);
    if (table->policy.time_index) {
        strings_t time = {0};
        VEC_PUSH(arena, time, table->policy.time_index);
        add_index_unless_served(arena, &indexes, &time);
    }
    return indexes;
}

layout_t layout_copy(arena_t *arena, const layout_t *layout)
{
    layout_t copy = *layout;
    const size_t size = layout->tables.count * sizeof(table_t);
    copy.tables.items = arena_alloc(arena, size);
    memcpy(copy.tables.items, layout->tables.items, size);
    return copy;
}

layout_t layout_plain(arena_t *arena, const layout_t *configured)
{
    layout_t plain = {.section = configured->section,
                      .database = configured->database,
                      .pattern = configured->pattern,
                      .time_field = configured->time_field,
                      .is_plain = true};
    const table_t log = {.name = "", .generation = 1};
    VEC_PUSH(arena, plain.tables, log);
    return plain;
}

bool table_is_divided_only_by(const table_t *table, const char *path)
{
    return path && table->key.count == 1 && strcmp(table->key.items[0], path) == 0 &&
           !table->split_field && table->period == PERIOD_NONE;
}
