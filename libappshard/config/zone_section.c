/* Reads the values of a [zone NAME] section. Each key narrows the set of partitions in the zone. */
#include "config/sections.h"

#include "base/doc.h"
#include "config/values.h"
#include "layout/names.h"

#include <ctype.h>

enum { MAX_NEWEST_PERIODS = 100000 };

/* Reads a number up to `max`, and moves `text` past it and the spaces after it. */
static bool take_number(const char **text, uint32_t max, uint32_t *number)
{
    char *end;
    const unsigned long read = strtoul(*text, &end, 10);
    const bool ok = isdigit((unsigned char)**text) && read <= max;
    *number = ok ? (uint32_t)read : 0;
    *text = end + strspn(end, " ");
    return ok;
}

/* Parses "N" or "FIRST-LAST". */
static bool parse_bucket_range(const char *text, uint32_t max, zone_t *zone)
{
    if (!take_number(&text, max, &zone->first_bucket)) {
        return false;
    }
    zone->last_bucket = zone->first_bucket;
    if (*text == '-') {
        text += 1 + strspn(text + 1, " ");
        if (!take_number(&text, max, &zone->last_bucket)) {
            return false;
        }
    }
    return *text == '\0' && zone->first_bucket <= zone->last_bucket;
}

static bool read_bucket_range(const setting_t *setting, const table_t *table, zone_t *zone)
{
    const uint32_t last = table_bucket_count(table) - 1;
    if (table->key.count == 0 || !parse_bucket_range(read_text(setting), last, zone)) {
        return SETTING_FAIL(
            setting, "needs a table with a key, and a range within its buckets, 0-%" PRIu32, last);
    }
    return true;
}

/* Reads one of the table's bounds, and gives the bucket that starts at it. */
static bool read_edge(const setting_t *setting, const table_t *table, uint32_t *bucket)
{
    tuple_t edge;
    if (!read_bound(setting, &edge)) {
        return false;
    }
    VEC_EACH (i, table->bounds) {
        if (table->bounds.items[i].count == edge.count &&
            tuple_compare(&table->bounds.items[i], &edge) == 0) {
            *bucket = (uint32_t)i + 1;
            return true;
        }
    }
    return SETTING_FAIL(setting,
                        "%s is not one of the table's \"bounds\"; a zone takes whole buckets",
                        setting->entry->value);
}

static bool read_key_range(const ini_file_t *file, const ini_section_t *section,
                           const table_t *table, zone_t *zone)
{
    const setting_t from = {file, section_entry(section, "key_from")};
    const setting_t to = {file, section_entry(section, "key_to")};
    uint32_t first = 0;
    uint32_t end = table_bucket_count(table);
    if (from.entry && !read_edge(&from, table, &first)) {
        return false;
    }
    if (to.entry && !read_edge(&to, table, &end)) {
        return false;
    }
    zone->first_bucket = BSON_MAX(zone->first_bucket, first);
    zone->last_bucket = BSON_MIN(zone->last_bucket, end - 1);
    if (zone->first_bucket > zone->last_bucket) {
        return INI_FAIL(file, section->line, "[%s] holds no bucket; key_from must be below key_to",
                        section->header);
    }
    return true;
}

static bool read_values(const setting_t *setting, const table_t *table, zone_t *zone)
{
    strings_t labels = {0};
    for (size_t i = 0; table->split_field && i < table_value_count(table); i++) {
        VEC_PUSH(setting->file->arena, labels, value_label(table, i));
    }
    if (!read_names(setting, &zone->values)) {
        return false;
    }
    VEC_EACH (i, zone->values) {
        if (!strings_contain(&labels, zone->values.items[i])) {
            return SETTING_FAIL(setting, "\"%s\" is not among the table's split_values",
                                zone->values.items[i]);
        }
    }
    return true;
}

static bool read_newest(const setting_t *setting, const table_t *table, zone_t *zone)
{
    const char *text = read_text(setting);
    uint32_t count = 0;
    const bool is_number = take_number(&text, MAX_NEWEST_PERIODS, &count);
    if (table->period == PERIOD_NONE || !is_number || count == 0 || *text != '\0') {
        return SETTING_FAIL(setting, "needs a table with a period, and a whole number above 0");
    }
    zone->newest_periods = (int32_t)count;
    return true;
}

bool section_read_zone(const ini_file_t *file, const ini_section_t *section, const char *name,
                       layout_t *layout, const table_t *table)
{
    zone_t zone = {.name = name, .table = table->name, .last_bucket = MAX_BUCKETS};
    const setting_t shards = {file, section_entry(section, "shards")};
    const setting_t buckets = {file, section_entry(section, "bucket_range")};
    const setting_t values = {file, section_entry(section, "values")};
    const setting_t newest = {file, section_entry(section, "newest_periods")};
    if (!read_names(&shards, &zone.shards)) {
        return false;
    }
    if (buckets.entry && !read_bucket_range(&buckets, table, &zone)) {
        return false;
    }
    if (!read_key_range(file, section, table, &zone)) {
        return false;
    }
    if (values.entry && !read_values(&values, table, &zone)) {
        return false;
    }
    if (newest.entry && !read_newest(&newest, table, &zone)) {
        return false;
    }
    VEC_PUSH(file->arena, layout->zones, zone);
    return true;
}
