/* Turns the sections of shard.ini into layouts, and checks them against each other. */
#include "config/config.h"

#include "config/collisions.h"
#include "config/ini_text.h"
#include "config/sections.h"
#include "config/values.h"
#include "layout/wildcard.h"

enum { MAX_NAMESPACE_BYTES = 235, MAX_SECTIONS = 1000 };

/* The sections are read in this order. */
typedef enum {
    SECTION_CLIENT,
    SECTION_COLLECTION,
    SECTION_QUERY,
    SECTION_ZONE,
    SECTION_KINDS
} section_kind_t;

static const char *const SECTION_WORDS[] = {"client", "collection", "query", "zone", NULL};

/* A section, with the kind and the name that its header gives. */
typedef struct {
    const ini_section_t *section;
    section_kind_t kind;
    const char *name;
    /* These name the table that a [collection] or [query] section defines, once it is read. */
    const layout_t *layout;
    const char *table;
} heading_t;

typedef VEC(heading_t) headings_t;

static bool read_heading(const ini_file_t *file, const ini_section_t *section, heading_t *heading)
{
    const size_t word_length = strcspn(section->header, " \t");
    const char *word = arena_strndup(file->arena, section->header, word_length);
    const char *name = section->header + word_length;
    name += strspn(name, " \t");
    const int kind = word_index(SECTION_WORDS, word);
    if (kind < 0) {
        const char *nearest = nearest_word(SECTION_WORDS, word);
        return INI_FAIL(
            file, section->line, "unknown section [%s]; %s", section->header,
            nearest ? arena_printf(file->arena, "did you mean \"%s\"?", nearest)
                    : "write [client], [collection NAME], [query COLLECTION.NAME] or [zone NAME]");
    }
    if (kind == SECTION_CLIENT && name[0] != '\0') {
        return INI_FAIL(file, section->line, "[%s] takes no name; write [client]", section->header);
    }
    if (kind != SECTION_CLIENT && !is_name_part(name)) {
        return INI_FAIL(
            file, section->line,
            "[%s] needs a plain name; write [collection NAME] or [query COLLECTION.NAME]",
            section->header);
    }
    *heading = (heading_t){.section = section, .kind = (section_kind_t)kind, .name = name};
    return true;
}

static bool read_headings(const ini_file_t *file, headings_t *headings)
{
    VEC_EACH (i, file->sections) {
        const ini_section_t *section = &file->sections.items[i];
        heading_t heading;
        if (i == MAX_SECTIONS) {
            return INI_FAIL(
                file, section->line,
                "a file takes at most %d sections; a * in a namespace covers many collections",
                MAX_SECTIONS);
        }
        if (!read_heading(file, section, &heading)) {
            return false;
        }
        VEC_EACH (j, *headings) {
            const heading_t *earlier = &headings->items[j];
            if (earlier->kind == heading.kind && strcmp(earlier->name, heading.name) == 0) {
                return INI_FAIL(file, section->line,
                                "[%s] is repeated; move its keys to the one at line %d",
                                section->header, earlier->section->line);
            }
        }
        VEC_PUSH(file->arena, *headings, heading);
    }
    return true;
}

static layout_t *find_layout(const config_t *config, const char *name)
{
    VEC_EACH (i, config->layouts) {
        if (strcmp(config->layouts.items[i].section, name) == 0) {
            return &config->layouts.items[i];
        }
    }
    return NULL;
}

static bool read_collection(config_t *config, const ini_file_t *file, const heading_t *heading)
{
    layout_t layout = {.section = heading->name, .max_stray_periods = DEFAULT_MAX_STRAY_PERIODS};
    if (!section_read_collection(file, heading->section, &layout)) {
        return false;
    }
    VEC_EACH (i, config->layouts) {
        const layout_t *other = &config->layouts.items[i];
        if (strcmp(other->database, layout.database) == 0 &&
            patterns_overlap(other->pattern, layout.pattern)) {
            return INI_FAIL(
                file, heading->section->line,
                "the namespace of [%s] overlaps that of [collection %s]; a name may fit only one",
                heading->section->header, other->section);
        }
    }
    VEC_PUSH(file->arena, config->layouts, layout);
    return true;
}

static bool read_query(config_t *config, const ini_file_t *file, heading_t *heading)
{
    const ini_section_t *section = heading->section;
    const char *dot = strrchr(heading->name, '.');
    if (!dot || dot[1] == '\0' || strpbrk(dot, " \t")) {
        return INI_FAIL(file, section->line,
                        "[%s] must name its collection and itself, as in [query clicks.by_uid]",
                        section->header);
    }
    const char *owner = arena_strndup(file->arena, heading->name, (size_t)(dot - heading->name));
    layout_t *layout = find_layout(config, owner);
    if (!layout) {
        return INI_FAIL(
            file, section->line,
            "[%s] has no [collection %s] to belong to; add that section, or mend the name",
            section->header, owner);
    }
    heading->layout = layout;
    heading->table = dot + 1;
    return section_read_query(file, section, heading->table, layout);
}

/* A zone's `table` is "COLLECTION" for a log table, or "COLLECTION.NAME" for a query table. The
 * name of a collection may hold a dot itself, so the whole text is tried first. */
static const table_t *find_table(const config_t *config, arena_t *arena, const char *name,
                                 layout_t **layout)
{
    *layout = find_layout(config, name);
    if (*layout) {
        return layout_log(*layout);
    }
    const char *dot = strrchr(name, '.');
    if (!dot) {
        return NULL;
    }
    *layout = find_layout(config, arena_strndup(arena, name, (size_t)(dot - name)));
    return *layout ? layout_table(*layout, dot + 1) : NULL;
}

static bool read_zone(const config_t *config, const ini_file_t *file, const heading_t *heading)
{
    if (!section_check_zone(file, heading->section)) {
        return false;
    }
    const setting_t setting = {file, section_entry(heading->section, "table")};
    const char *name = read_text(&setting);
    layout_t *layout;
    const table_t *table = find_table(config, file->arena, name, &layout);
    if (!table) {
        return SETTING_FAIL(&setting,
                            "\"%s\" is no table; name a [collection] or a [query] section, as "
                            "in clicks or clicks.by_uid",
                            name);
    }
    return section_read_zone(file, heading->section, heading->name, layout, table);
}

static bool read_section(config_t *config, const ini_file_t *file, heading_t *heading)
{
    switch (heading->kind) {
    case SECTION_CLIENT:
        return section_read_client(file, heading->section, &config->uri, &config->workers);
    case SECTION_COLLECTION:
        return read_collection(config, file, heading);
    case SECTION_QUERY:
        return read_query(config, file, heading);
    default:
        return read_zone(config, file, heading);
    }
}

/* Reads one kind of section at a time, so that a query table or a zone may stand above its
 * collection in the file. */
static bool read_sections(config_t *config, const ini_file_t *file, headings_t *headings)
{
    for (section_kind_t kind = 0; kind < SECTION_KINDS; kind++) {
        VEC_EACH (i, *headings) {
            if (headings->items[i].kind == kind &&
                !read_section(config, file, &headings->items[i])) {
                return false;
            }
        }
    }
    /* The array of layouts moves as it grows, so pointers into it are taken only at the end. */
    VEC_EACH (i, *headings) {
        if (headings->items[i].kind == SECTION_COLLECTION) {
            headings->items[i].layout = find_layout(config, headings->items[i].name);
            headings->items[i].table = "";
        }
    }
    if (config->layouts.count == 0) {
        return INI_FAIL(file, 1,
                        "there is no [collection NAME] section, so nothing would be split");
    }
    return true;
}

static named_table_t named_table(const heading_t *heading)
{
    return (named_table_t){heading->layout->pattern, layout_table(heading->layout, heading->table)};
}

/* Checks the collection names of one heading's table, by themselves and against the tables of the
 * headings before it. */
static bool check_names(const ini_file_t *file, const headings_t *headings, size_t index)
{
    const heading_t *heading = &headings->items[index];
    const ini_section_t *section = heading->section;
    const named_table_t named = named_table(heading);
    if (strlen(heading->layout->database) + 1 + longest_name(&named) > MAX_NAMESPACE_BYTES) {
        return INI_FAIL(
            file, section->line,
            "the collections of [%s] would have names over MongoDB's %d bytes; shorten a name",
            section->header, MAX_NAMESPACE_BYTES);
    }
    const char *label = colliding_label(&named);
    if (label) {
        return INI_FAIL(file, section->line,
                        "the split value %s of [%s] ends in another, so two names that fit the * "
                        "could share a collection; leave one to \"other\"",
                        label, section->header);
    }
    for (size_t i = 0; i < index; i++) {
        const heading_t *other = &headings->items[i];
        if (!other->layout || strcmp(other->layout->database, heading->layout->database) != 0) {
            continue;
        }
        const named_table_t other_named = named_table(other);
        const char *name = colliding_name(file->arena, &named, &other_named);
        if (name) {
            return INI_FAIL(file, section->line,
                            "[%s] and [%s] could both take the name \"%s\"; rename one",
                            section->header, other->section->header, name);
        }
    }
    return true;
}

static int compare_tables(const void *left, const void *right)
{
    return strcmp(((const table_t *)left)->name, ((const table_t *)right)->name);
}

bool config_parse(config_t *config, const char *path, const uint8_t *bytes, size_t length,
                  bson_error_t *error)
{
    arena_t *arena = &config->arena;
    config->path = arena_strndup(arena, path, strlen(path));
    ini_file_t file = {.arena = arena, .path = path, .error = error};
    headings_t headings = {0};
    char *text = ini_text_decode(arena, path, bytes, length, error);
    if (!text) {
        return false;
    }
    if (!ini_entries_parse(&file, text)) {
        return false;
    }
    if (!read_headings(&file, &headings)) {
        return false;
    }
    if (!read_sections(config, &file, &headings)) {
        return false;
    }
    VEC_EACH (i, headings) {
        if (headings.items[i].layout && !check_names(&file, &headings, i)) {
            return false;
        }
    }
    /* The order of the sections must not change the record. The log's empty name sorts first. */
    VEC_EACH (i, config->layouts) {
        layout_t *layout = &config->layouts.items[i];
        qsort(layout->tables.items, layout->tables.count, sizeof(table_t), compare_tables);
        if (layout->retain_seconds > 0 && layout_log(layout)->period == PERIOD_NONE) {
            layout->tables.items[0].policy.time_index = layout->time_field;
        }
    }
    return true;
}

void config_free(config_t *config)
{
    arena_free(&config->arena);
}
