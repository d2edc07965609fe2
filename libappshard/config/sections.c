/* Reads a section by the table KEYS. Each entry goes to its setter, which fills a draft. The draft
 * then gets its defaults, and the checks that involve several keys. */
#include "config/sections.h"

#include "base/doc.h"
#include "base/path.h"
#include "config/values.h"
#include "layout/placement.h"
#include "layout/wildcard.h"

#include <strings.h>

enum { MAX_DATABASE_BYTES = 63, MAX_INDEXES = 32 };

/* The kinds of section in which a key may stand. */
typedef enum {
    IN_CLIENT = 1,
    IN_COLLECTION = 2,
    IN_QUERY = 4,
    IN_TABLES = IN_COLLECTION | IN_QUERY,
    IN_ZONE = 8,
} where_t;

/* What has been read of one section so far. */
typedef struct {
    const ini_file_t *file;
    const ini_section_t *section;
    layout_t *layout;
    table_t table;
    const char *uri;
    uint32_t workers;
} draft_t;

static bool set_uri(const setting_t *setting, draft_t *draft)
{
    draft->uri = read_text(setting);
    if (strncmp(draft->uri, "mongodb://", 10) != 0 &&
        strncmp(draft->uri, "mongodb+srv://", 14) != 0) {
        /* The value may hold a password, so the message does not quote it. */
        return SETTING_FAIL(setting, "must start with mongodb:// or mongodb+srv://");
    }
    return true;
}

static bool set_workers(const setting_t *setting, draft_t *draft)
{
    return read_count(setting, &draft->workers);
}

static bool set_namespace(const setting_t *setting, draft_t *draft)
{
    arena_t *arena = setting->file->arena;
    const char *text = read_text(setting);
    const char *dot = strchr(text, '.');
    if (!dot || dot == text || dot[1] == '\0') {
        return SETTING_FAIL(
            setting, "\"%s\" must name a database and a collection, such as app.users", text);
    }
    const char *database = path_root(arena, text);
    if (!is_name_part(database) || strpbrk(database, " /") ||
        strlen(database) > MAX_DATABASE_BYTES) {
        return SETTING_FAIL(
            setting, "\"%s\" cannot name a database; only the collection's name may have a *",
            database);
    }
    const bool quoted = text != setting->entry->value;
    if (!quoted && (strpbrk(dot, " \t,") || strstr(dot, "//"))) {
        return SETTING_FAIL(setting,
                            "\"%s\" does not look like one name; give each collection a section, "
                            "start a comment with ; or #, or put quotes around an unusual name",
                            text);
    }
    const char *sample = pattern_sample(arena, dot + 1);
    if (!is_name_part(sample) || strncmp(sample, "system.", 7) == 0 ||
        strcmp(sample, LAYOUTS_COLLECTION) == 0) {
        return SETTING_FAIL(setting, "\"%s\" cannot name a collection", dot + 1);
    }
    draft->layout->database = database;
    draft->layout->pattern = dot + 1;
    return true;
}

static bool set_time_field(const setting_t *setting, draft_t *draft)
{
    return read_path(setting, &draft->layout->time_field);
}

static bool set_max_stray_periods(const setting_t *setting, draft_t *draft)
{
    if (strcmp(read_text(setting), "0") == 0) {
        draft->layout->max_stray_periods = 0;
        return true;
    }
    return read_count(setting, &draft->layout->max_stray_periods);
}

static bool set_max_union(const setting_t *setting, draft_t *draft)
{
    return read_count(setting, &draft->layout->max_union);
}

static bool read_yes_or_no(const setting_t *setting, bool *is_yes)
{
    int answer;
    if (!read_word(setting, NAMES("yes", "no"), &answer)) {
        return false;
    }
    *is_yes = answer == 0;
    return true;
}

static bool set_atomic_inserts(const setting_t *setting, draft_t *draft)
{
    bool is_atomic;
    if (!read_yes_or_no(setting, &is_atomic)) {
        return false;
    }
    draft->layout->inserts_log_first = !is_atomic;
    return true;
}

static bool set_view(const setting_t *setting, draft_t *draft)
{
    return read_yes_or_no(setting, &draft->layout->wants_view);
}

static bool set_retain(const setting_t *setting, draft_t *draft)
{
    return read_duration(setting, &draft->layout->retain_seconds);
}

static bool set_fields(const setting_t *setting, draft_t *draft)
{
    if (!read_paths(setting, &draft->table.fields)) {
        return false;
    }
    VEC_EACH (i, draft->table.fields) {
        const char *field = draft->table.fields.items[i];
        if (strchr(field, '.')) {
            return SETTING_FAIL(setting, "only top-level fields are copied; for \"%s\" write %s",
                                field, path_root(setting->file->arena, field));
        }
    }
    return true;
}

static bool set_key(const setting_t *setting, draft_t *draft)
{
    if (!read_paths(setting, &draft->table.key)) {
        return false;
    }
    if (draft->table.key.count > MAX_KEY_FIELDS) {
        return SETTING_FAIL(setting, "takes at most %d fields", MAX_KEY_FIELDS);
    }
    return true;
}

static bool set_hash(const setting_t *setting, draft_t *draft)
{
    /* The hash methods are those before METHOD_RANGES, which `bounds` selects instead. */
    const char *words[METHOD_RANGES + 1] = {0};
    for (size_t i = 0; i < METHOD_RANGES; i++) {
        words[i] = METHOD_WORDS[i];
    }
    int index;
    if (!read_word(setting, words, &index)) {
        return false;
    }
    draft->table.method = (method_t)index;
    return true;
}

static bool set_buckets(const setting_t *setting, draft_t *draft)
{
    return read_counts(setting, &draft->table);
}

static bool add_bound(const setting_t *setting, draft_t *draft)
{
    table_t *table = &draft->table;
    tuple_t bound;
    if (!read_bound(setting, &bound)) {
        return false;
    }
    if (table->bounds.count > 0) {
        const tuple_t *last = &table->bounds.items[table->bounds.count - 1];
        const int order = tuple_compare(last, &bound);
        if (order > 0 || (order == 0 && last->count >= bound.count)) {
            return SETTING_FAIL(setting,
                                "%s is not above the split point before it; list them rising",
                                setting->entry->value);
        }
    }
    if (table->bounds.count + 1 == MAX_BUCKETS) {
        return SETTING_FAIL(setting, "a table takes at most %d split points", MAX_BUCKETS - 1);
    }
    VEC_PUSH(setting->file->arena, table->bounds, bound);
    return true;
}

static bool set_split_field(const setting_t *setting, draft_t *draft)
{
    return read_path(setting, &draft->table.split_field);
}

static bool set_split_values(const setting_t *setting, draft_t *draft)
{
    return read_split_values(setting, &draft->table);
}

static bool add_index(const setting_t *setting, draft_t *draft)
{
    docs_t *indexes = &draft->table.policy.indexes;
    const bson_t *keys;
    if (!read_index(setting, &keys)) {
        return false;
    }
    if (bson_count_keys(keys) == 1 && strcmp(doc_first_key(keys), "_id") == 0) {
        return SETTING_FAIL(setting, "_id always has an index; remove the line");
    }
    VEC_EACH (i, *indexes) {
        if (bson_equal(indexes->items[i], keys)) {
            return SETTING_FAIL(setting, "this index stands twice");
        }
    }
    if (indexes->count == MAX_INDEXES) {
        return SETTING_FAIL(setting, "a table takes at most %d indexes", MAX_INDEXES);
    }
    VEC_PUSH(setting->file->arena, *indexes, keys);
    return true;
}

/* Defines the setter of a key whose value is one word of a list. */
#define WORD_SETTER(name, member, type, words)                                                     \
    static bool name(const setting_t *setting, draft_t *draft)                                     \
    {                                                                                              \
        int index;                                                                                 \
        if (!read_word(setting, words, &index)) {                                                  \
            return false;                                                                          \
        }                                                                                          \
        draft->table.member = (type)index;                                                         \
        return true;                                                                               \
    }

WORD_SETTER(set_period, period, period_unit_t, PERIOD_WORDS)
WORD_SETTER(set_suffix, suffix, suffix_t, SUFFIX_WORDS)
WORD_SETTER(set_serves, policy.serves, serves_t, SERVES_WORDS)
WORD_SETTER(set_missing_key, policy.missing_key, missing_key_t, MISSING_KEY_WORDS)
WORD_SETTER(set_scatter, policy.scatter, scatter_t, SCATTER_WORDS)

typedef struct {
    const char *name;
    /* It is NULL for the keys of a zone, whose values zone_section.c reads. */
    bool (*set)(const setting_t *setting, draft_t *draft);
    where_t where;
    bool repeats;      /* The key may stand on several lines. */
    const char *needs; /* Another key of the section, without which this one means nothing. */
} key_rule_t;

static const key_rule_t KEYS[] = {
    {"uri", set_uri, IN_CLIENT, false, NULL},
    {"workers", set_workers, IN_CLIENT, false, NULL},
    {"namespace", set_namespace, IN_COLLECTION, false, NULL},
    {"time_field", set_time_field, IN_COLLECTION, false, NULL},
    {"retain", set_retain, IN_COLLECTION, false, "time_field"},
    {"atomic_inserts", set_atomic_inserts, IN_COLLECTION, false, NULL},
    {"max_union", set_max_union, IN_COLLECTION, false, NULL},
    {"max_stray_periods", set_max_stray_periods, IN_COLLECTION, false, NULL},
    {"view", set_view, IN_COLLECTION, false, NULL},
    {"fields", set_fields, IN_QUERY, false, NULL},
    {"serves", set_serves, IN_QUERY, false, NULL},
    {"key", set_key, IN_TABLES, false, NULL},
    {"hash", set_hash, IN_TABLES, false, "key"},
    {"buckets", set_buckets, IN_TABLES, false, "key"},
    {"bounds", add_bound, IN_TABLES, true, "key"},
    {"split_field", set_split_field, IN_TABLES, false, "split_values"},
    {"split_values", set_split_values, IN_TABLES, false, "split_field"},
    {"period", set_period, IN_TABLES, false, NULL},
    {"suffix", set_suffix, IN_TABLES, false, "key"},
    {"index", add_index, IN_TABLES, true, NULL},
    {"missing_key", set_missing_key, IN_TABLES, false, "key"},
    {"scatter", set_scatter, IN_TABLES, false, "key"},
    {"table", NULL, IN_ZONE, false, NULL},
    {"shards", NULL, IN_ZONE, false, NULL},
    {"bucket_range", NULL, IN_ZONE, false, NULL},
    {"key_from", NULL, IN_ZONE, false, NULL},
    {"key_to", NULL, IN_ZONE, false, NULL},
    {"values", NULL, IN_ZONE, false, NULL},
    {"newest_periods", NULL, IN_ZONE, false, NULL},
};

const ini_entry_t *section_entry(const ini_section_t *section, const char *key)
{
    VEC_EACH (i, section->entries) {
        if (strcasecmp(section->entries.items[i].key, key) == 0) {
            return &section->entries.items[i];
        }
    }
    return NULL;
}

/* Returns the first line that sets the key, or else the line of the section's header. */
static int line_of(const draft_t *draft, const char *key)
{
    const ini_entry_t *entry = section_entry(draft->section, key);
    return entry ? entry->line : draft->section->line;
}

/* Returns NULL, with an error, for an unknown key. */
static const key_rule_t *find_rule(const draft_t *draft, const ini_entry_t *entry)
{
    const char *names[COUNT_OF(KEYS) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        names[i] = KEYS[i].name;
    }
    const int index = word_index(names, entry->key);
    if (index >= 0) {
        return &KEYS[index];
    }
    const char *nearest = nearest_word(names, entry->key);
    ini_error(draft->file, entry->line, "unknown key \"%s\" in [%s]; %s", entry->key,
              draft->section->header,
              nearest ? arena_printf(draft->file->arena, "did you mean \"%s\"?", nearest)
                      : "shard.ini(5) lists the keys");
    return NULL;
}

static const char *where_text(where_t where)
{
    switch (where) {
    case IN_CLIENT:
        return "[client]";
    case IN_COLLECTION:
        return "[collection NAME]";
    case IN_ZONE:
        return "[zone NAME]";
    case IN_QUERY:
        return "[query COLLECTION.NAME]";
    default:
        return "[collection NAME] or [query COLLECTION.NAME]";
    }
}

static bool read_entry(draft_t *draft, where_t where, const ini_entry_t *entry)
{
    const setting_t setting = {draft->file, entry};
    const key_rule_t *rule = find_rule(draft, entry);
    if (!rule) {
        return false;
    }
    if (!HAS_FLAG(rule->where, where)) {
        return SETTING_FAIL(&setting, "belongs under %s, not [%s]", where_text(rule->where),
                            draft->section->header);
    }
    if (!rule->repeats && section_entry(draft->section, rule->name) != entry) {
        return SETTING_FAIL(&setting, "is repeated; line %d sets it already",
                            line_of(draft, rule->name));
    }
    if (read_text(&setting)[0] == '\0' && !rule->repeats) {
        return SETTING_FAIL(&setting, "has no value; give it one, or remove the line");
    }
    if (!rule->set) {
        return true;
    }
    return rule->set(&setting, draft);
}

static bool check_required(const draft_t *draft, const char *key)
{
    const ini_section_t *section = draft->section;
    if (!section_entry(section, key)) {
        return INI_FAIL(draft->file, section->line, "[%s] %s; add \"%s = ...\"", section->header,
                        section->entries.count ? "is not complete" : "is empty", key);
    }
    return true;
}

static bool read_entries(draft_t *draft, where_t where, const char *required)
{
    const ini_section_t *section = draft->section;
    VEC_EACH (i, section->entries) {
        if (!read_entry(draft, where, &section->entries.items[i])) {
            return false;
        }
    }
    if (!check_required(draft, required)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        const setting_t setting = {draft->file, section_entry(draft->section, KEYS[i].name)};
        if (setting.entry && KEYS[i].needs && !section_entry(draft->section, KEYS[i].needs)) {
            return SETTING_FAIL(
                &setting, "means nothing without \"%s\" in [%s]; add that, or remove this line",
                KEYS[i].needs, section->header);
        }
    }
    return true;
}

static bool finish_ranges(draft_t *draft)
{
    table_t *table = &draft->table;
    table->method = METHOD_RANGES;
    if (section_entry(draft->section, "hash") || section_entry(draft->section, "buckets")) {
        return INI_FAIL(draft->file, line_of(draft, "bounds"),
                        "bounds: ranges take the place of \"hash\" and \"buckets\"; remove those");
    }
    VEC_EACH (i, table->bounds) {
        if (table->bounds.items[i].count > table->key.count) {
            return INI_FAIL(draft->file, line_of(draft, "bounds"),
                            "bounds: split point %zu has more values than the key has fields",
                            i + 1);
        }
    }
    return true;
}

/* Gives each key field a count. By default the first field has 256 buckets, and each later one has
 * 1. */
static bool finish_counts(draft_t *draft)
{
    table_t *table = &draft->table;
    const int line = line_of(draft, "buckets");
    if (table->counts.count > 1 && table->counts.count != table->key.count) {
        return INI_FAIL(draft->file, line,
                        "buckets: give one count, or one for each of the key's %zu fields",
                        table->key.count);
    }
    uint64_t total = 1;
    VEC_EACH (i, table->key) {
        if (i == table->counts.count) {
            VEC_PUSH(draft->file->arena, table->counts, i == 0 ? MAX_CHARSUM_BUCKETS : 1);
        }
        const uint32_t count = table->counts.items[i];
        if (table->method == METHOD_CHARSUM &&
            (count > MAX_CHARSUM_BUCKETS || (count & (count - 1)) != 0)) {
            return INI_FAIL(draft->file, line,
                            "buckets: charsum takes a power of two up to 256, not %" PRIu32
                            "; hash = xxh3 takes any count",
                            count);
        }
        total *= count;
        if (total > MAX_BUCKETS) {
            return INI_FAIL(draft->file, line,
                            "buckets: the counts multiply to more than %d; lower one", MAX_BUCKETS);
        }
    }
    return true;
}

static bool finish_key(draft_t *draft)
{
    if (draft->table.bounds.count > 0) {
        return finish_ranges(draft);
    }
    return finish_counts(draft);
}

static bool finish_table(draft_t *draft)
{
    table_t *table = &draft->table;
    table->generation = 1;

    if (table->period != PERIOD_NONE) {
        table->time_field = draft->layout->time_field;
        if (!table->time_field) {
            return INI_FAIL(draft->file, line_of(draft, "period"),
                            "period: needs \"time_field\" in [collection %s]",
                            draft->layout->section);
        }
    }
    if (!finish_key(draft)) {
        return false;
    }
    const uint32_t collections = table_value_count(table) * table_bucket_count(table);
    if (collections > MAX_COLLECTIONS_PER_PERIOD) {
        return INI_FAIL(draft->file, line_of(draft, "split_values"),
                        "split_values: with the buckets they make %" PRIu32
                        " collections, over the limit of %d; use fewer of either",
                        collections, MAX_COLLECTIONS_PER_PERIOD);
    }
    return true;
}

static void copy_partition_key(draft_t *draft, const table_t *source)
{
    arena_t *arena = draft->file->arena;
    const strings_t paths = table_partition_key(arena, source);
    VEC_EACH (i, paths) {
        strings_add_once(arena, &draft->table.fields, path_root(arena, paths.items[i]));
    }
}

/* Besides the listed fields, a row needs `_id`, the fields that place the row itself, and those
 * that say where in the log its document is. */
static bool finish_fields(draft_t *draft)
{
    table_t *table = &draft->table;
    strings_add_once(draft->file->arena, &table->fields, "_id");
    copy_partition_key(draft, table);
    copy_partition_key(draft, layout_log(draft->layout));
    strings_sort(&table->fields);
    VEC_EACH (i, table->policy.indexes) {
        DOC_EACH (field, table->policy.indexes.items[i]) {
            if (!path_within_any(bson_iter_key(&field), &table->fields)) {
                return INI_FAIL(draft->file, line_of(draft, "index"),
                                "index: this table does not hold \"%s\"; add it to \"fields\"",
                                bson_iter_key(&field));
            }
        }
    }
    return true;
}

bool section_read_client(const ini_file_t *file, const ini_section_t *section, const char **uri,
                         uint32_t *workers)
{
    draft_t draft = {.file = file, .section = section};
    const bool ok =
        read_entries(&draft, IN_CLIENT, section_entry(section, "workers") ? "workers" : "uri");
    *uri = draft.uri;
    *workers = draft.workers;
    return ok;
}

bool section_read_collection(const ini_file_t *file, const ini_section_t *section, layout_t *layout)
{
    draft_t draft = {.file = file, .section = section, .layout = layout, .table.name = ""};
    if (!read_entries(&draft, IN_COLLECTION, "namespace")) {
        return false;
    }
    if (!finish_table(&draft)) {
        return false;
    }
    VEC_PUSH(file->arena, layout->tables, draft.table);
    return true;
}

/* A purge ends all tables at one moment, and a month seldom ends with a week. */
static bool check_periods_fit(const draft_t *draft)
{
    VEC_EACH (i, draft->layout->tables) {
        const period_unit_t other = draft->layout->tables.items[i].period;
        if (other > PERIOD_DAY && draft->table.period > PERIOD_DAY &&
            other != draft->table.period) {
            return INI_FAIL(
                draft->file, line_of(draft, "period"),
                "period: one collection cannot have both weeks and months; use one of them");
        }
    }
    return true;
}

bool section_read_query(const ini_file_t *file, const ini_section_t *section, const char *name,
                        layout_t *layout)
{
    draft_t draft = {.file = file, .section = section, .layout = layout, .table.name = name};
    if (layout->tables.count == MAX_TABLES) {
        return INI_FAIL(file, section->line, "[%s]: a collection takes at most %d query tables",
                        section->header, MAX_TABLES - 1);
    }
    if (!read_entries(&draft, IN_QUERY, "fields") || !check_periods_fit(&draft)) {
        return false;
    }
    if (!finish_table(&draft)) {
        return false;
    }
    if (!finish_fields(&draft)) {
        return false;
    }
    VEC_PUSH(file->arena, layout->tables, draft.table);
    return true;
}

bool section_check_zone(const ini_file_t *file, const ini_section_t *section)
{
    draft_t draft = {.file = file, .section = section};
    if (!read_entries(&draft, IN_ZONE, "shards")) {
        return false;
    }
    return check_required(&draft, "table");
}
