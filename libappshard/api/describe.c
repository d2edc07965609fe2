/* appshard_describe(): reports the configured layouts. It does no I/O. */
#include "base/doc.h"
#include "catalog/router.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "layout/period.h"

enum { SECONDS_PER_HOUR = 3600 };

/* Returns a partition's name, with a pattern such as YYYYMMDD in the place of its period. */
static const char *name_with_period_pattern(arena_t *arena, const layout_t *layout,
                                            const table_t *table, partition_t partition)
{
    const char *name = partition_name(arena, layout->pattern, table, partition);
    if (table->period == PERIOD_NONE) {
        return name;
    }
    /* The period's digits come just before the bucket's suffix, or else end the name. */
    const char *suffix = table->key.count > 0 ? strrchr(name, '_') : name + strlen(name);
    const char *pattern = period_pattern(table->period);
    const size_t prefix_length = (size_t)(suffix - name) - strlen(pattern);
    return arena_printf(arena, "%.*s%s%s", (int)prefix_length, name, pattern, suffix);
}

static const bson_t *describe_table(arena_t *arena, const layout_t *layout, const table_t *table)
{
    bson_t *entry = DOC(arena, "name", BCON_UTF8(table_title(arena, layout->pattern, table)),
                        "role", BCON_UTF8(table_is_log(table) ? "log" : "query"));
    doc_append_except(entry, table_definition(arena, table), NAMES("name"));
    doc_append_count(entry, "collections", (int64_t)table_collections_per_period(table));
    list_t indexes = list_new(arena);
    const docs_t keys = table_indexes(arena, table);
    VEC_EACH (i, keys) {
        list_add(&indexes, keys.items[i]);
    }
    const partition_t first = {0};
    const partition_t last = {(uint16_t)(table_value_count(table) - 1),
                              (uint16_t)(table_bucket_count(table) - 1), 0};
    BSON_APPEND_UTF8(entry, "first", name_with_period_pattern(arena, layout, table, first));
    BSON_APPEND_UTF8(entry, "last", name_with_period_pattern(arena, layout, table, last));
    BSON_APPEND_ARRAY(entry, "indexes", indexes.doc);
    if (!table_is_log(table)) {
        BSON_APPEND_UTF8(entry, "serves", SERVES_WORDS[table->policy.serves]);
    }
    if (table->key.count > 0) {
        BCON_APPEND(entry, "missing_key", BCON_UTF8(MISSING_KEY_WORDS[table->policy.missing_key]),
                    "scatter", BCON_UTF8(SCATTER_WORDS[table->policy.scatter]));
    }
    return entry;
}

static const bson_t *describe_zone(arena_t *arena, const layout_t *layout, const zone_t *zone)
{
    const char *table = table_title(arena, layout->pattern, layout_table(layout, zone->table));
    return DOC(arena, "name", BCON_UTF8(zone->name), "table", BCON_UTF8(table), "shards",
               BCON_ARRAY(list_of_strings(arena, &zone->shards)));
}

/* A purge drops a period once all of it has expired, and makes the next one ahead of time. */
static int64_t periods_at_full_retention(const layout_t *layout, const table_t *table)
{
    if (table->period == PERIOD_NONE || layout->retain_seconds == 0) {
        return 1;
    }
    /* Among months, this one is February, the shortest. */
    const int64_t seconds =
        (period_start(table->period, 2) - period_start(table->period, 1)) / 1000;
    return (layout->retain_seconds + seconds - 1) / seconds + 2;
}

static const bson_t *describe_needs(arena_t *arena, const layout_t *layout)
{
    int64_t collections = 0;
    int64_t indexes = 0;
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        const int64_t of_table =
            periods_at_full_retention(layout, table) * (int64_t)table_collections_per_period(table);
        collections += of_table;
        indexes += of_table * (1 + (int64_t)table_indexes(arena, table).count);
    }
    bson_t *needs = arena_doc(arena);
    doc_append_count(needs, "collections", collections);
    doc_append_count(needs, "indexes", indexes);
    doc_append_count(needs, "open_files", collections + indexes);
    BSON_APPEND_BOOL(needs, "grows",
                     layout_longest_period(layout) != PERIOD_NONE && layout->retain_seconds == 0);
    if (layout_has_view(layout)) {
        const table_t *log = layout_log(layout);
        doc_append_count(needs, "in_view",
                         periods_at_full_retention(layout, log) *
                             (int64_t)table_collections_per_period(log));
    }
    return needs;
}

static const bson_t *describe_layout(arena_t *arena, const layout_t *layout)
{
    bson_t *entry = DOC(arena, "section", BCON_UTF8(layout->section), "database",
                        BCON_UTF8(layout->database), "name", BCON_UTF8(layout->pattern));
    if (layout->time_field) {
        BSON_APPEND_UTF8(entry, "time_field", layout->time_field);
    }
    if (layout->retain_seconds > 0) {
        doc_append_count(entry, "retain_hours", layout->retain_seconds / SECONDS_PER_HOUR);
    }
    BSON_APPEND_BOOL(entry, "view", layout_has_view(layout));
    doc_append_count(entry, "max_union", layout_max_union(layout));
    BSON_APPEND_DOCUMENT(entry, "needs", describe_needs(arena, layout));
    list_t tables = list_new(arena);
    VEC_EACH (i, layout->tables) {
        list_add(&tables, describe_table(arena, layout, &layout->tables.items[i]));
    }
    BSON_APPEND_ARRAY(entry, "tables", tables.doc);
    list_t zones = list_new(arena);
    VEC_EACH (i, layout->zones) {
        list_add(&zones, describe_zone(arena, layout, &layout->zones.items[i]));
    }
    if (zones.count > 0) {
        BSON_APPEND_ARRAY(entry, "zones", zones.doc);
    }
    return entry;
}

void appshard_describe(const appshard_t *shard, bson_t *reply)
{
    if (!reply) {
        return;
    }
    arena_t arena = {0};
    list_t collections = list_new(&arena);
    VEC_EACH (i, shard->config.layouts) {
        list_add(&collections, describe_layout(&arena, &shard->config.layouts.items[i]));
    }
    bson_init(reply);
    BSON_APPEND_ARRAY(reply, "collections", collections.doc);
    arena_free(&arena);
}
