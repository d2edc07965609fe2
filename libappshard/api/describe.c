#include "base/doc.h"
#include "catalog/router.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "layout/period.h"

/* The name of the first or the last collection, with the period as a pattern. */
static const char *sample_name(scratch_t *scratch, const layout_t *layout, const table_t *table,
                               bool last)
{
    const cell_t cell = {(uint16_t)(last ? table_value_count(table) - 1 : 0),
                         (uint16_t)(last ? table_bucket_count(table) - 1 : 0), 0};
    const char *name = cell_name(scratch, layout->pattern, table, cell);
    if (table->period == PERIOD_NONE) {
        return name;
    }
    const char *tail = table->key.count > 0 ? strrchr(name, '_') : name + strlen(name);
    const char *period = table->period == PERIOD_HOUR ? "YYYYMMDDHH" : "YYYYMMDD";
    return scratch_printf(scratch, "%.*s%s%s", (int)((size_t)(tail - name) - strlen(period)), name,
                          period, tail);
}

static const bson_t *describe_table(scratch_t *scratch, const layout_t *layout,
                                    const table_t *table)
{
    bson_t *entry = DOC(scratch, "name", BCON_UTF8(table_title(scratch, layout->pattern, table)),
                        "role", BCON_UTF8(table_is_log(table) ? "log" : "query"));
    doc_append_except(entry, table_shape(scratch, table), NAMES("name"));
    doc_append_count(entry, "collections",
                     (int64_t)table_value_count(table) * table_bucket_count(table));
    list_t indexes = list_new(scratch);
    const docs_t keys = table_indexes(scratch, layout, table);
    VEC_EACH (i, keys) {
        list_add(&indexes, keys.items[i]);
    }
    BCON_APPEND(entry, "first", BCON_UTF8(sample_name(scratch, layout, table, false)), "last",
                BCON_UTF8(sample_name(scratch, layout, table, true)), "indexes",
                BCON_ARRAY(indexes.doc));
    if (!table_is_log(table)) {
        BSON_APPEND_UTF8(entry, "serves", SERVES_WORDS[table->policy.serves]);
    }
    if (table->key.count > 0) {
        BCON_APPEND(entry, "missing_key", BCON_UTF8(MISSING_KEY_WORDS[table->policy.missing_key]),
                    "scatter", BCON_UTF8(SCATTER_WORDS[table->policy.scatter]));
    }
    return entry;
}

static const bson_t *describe_layout(scratch_t *scratch, const layout_t *layout)
{
    bson_t *entry = DOC(scratch, "section", BCON_UTF8(layout->section), "database",
                        BCON_UTF8(layout->database), "name", BCON_UTF8(layout->pattern));
    if (layout->time_field) {
        BSON_APPEND_UTF8(entry, "time_field", layout->time_field);
    }
    if (layout->retain_seconds > 0) {
        doc_append_count(entry, "retain_hours", layout->retain_seconds / 3600);
    }
    list_t tables = list_new(scratch);
    VEC_EACH (i, layout->tables) {
        list_add(&tables, describe_table(scratch, layout, &layout->tables.items[i]));
    }
    BSON_APPEND_ARRAY(entry, "tables", tables.doc);
    list_t zones = list_new(scratch);
    VEC_EACH (i, layout->zones) {
        const zone_t *zone = &layout->zones.items[i];
        list_add(&zones, DOC(scratch, "name", BCON_UTF8(zone->name), "table",
                             BCON_UTF8(table_title(scratch, layout->pattern,
                                                   layout_table(layout, zone->table))),
                             "shards", BCON_ARRAY(list_of_strings(scratch, &zone->shards))));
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
    scratch_t scratch = {0};
    list_t collections = list_new(&scratch);
    VEC_EACH (i, shard->config.layouts) {
        list_add(&collections, describe_layout(&scratch, &shard->config.layouts.items[i]));
    }
    bson_init(reply);
    BSON_APPEND_ARRAY(reply, "collections", collections.doc);
    scratch_free(&scratch);
}
