/* Matches a collection's name against the configured layouts. */
#include "config/lookup.h"

#include "layout/names.h"
#include "layout/wildcard.h"

static bool layout_owns(const layout_t *layout, const char *name)
{
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        parsed_name_t parsed;
        if (!name_parse(name, layout->pattern, table, &parsed)) {
            continue;
        }
        /* An unsplit log in its first generation is stored under the logical name itself. */
        if (!table_is_log(table) || table_is_partitioned(table) || parsed.generation > 1 ||
            parsed.retired) {
            return true;
        }
    }
    return false;
}

bool config_owns(const config_t *config, const char *database, const char *name)
{
    VEC_EACH (i, config->layouts) {
        const layout_t *layout = &config->layouts.items[i];
        if (strcmp(layout->database, database) == 0 &&
            (strcmp(name, LAYOUTS_COLLECTION) == 0 || layout_owns(layout, name))) {
            return true;
        }
    }
    return false;
}

/* Whether the name is "<logical>_<query>" for one of the layout's query tables. */
static bool find_query_table(const layout_t *layout, const char *name, lookup_t *found)
{
    const size_t length = strlen(name);
    for (size_t i = 1; i < layout->tables.count; i++) {
        const char *table = layout->tables.items[i].name;
        const size_t tail = strlen(table) + 1;
        if (length > tail && name[length - tail] == '_' &&
            strcmp(name + length - tail + 1, table) == 0 &&
            pattern_matches(layout->pattern, name, length - tail)) {
            *found = (lookup_t){layout, length - tail, table};
            return true;
        }
    }
    return false;
}

lookup_t config_lookup(const config_t *config, const char *database, const char *name)
{
    if (config->failure.domain != 0) {
        return (lookup_t){&config->layouts.items[0], strlen(name), ""};
    }
    lookup_t found = {0};
    VEC_EACH (i, config->layouts) {
        const layout_t *layout = &config->layouts.items[i];
        if (strcmp(layout->database, database) != 0) {
            continue;
        }
        if (find_query_table(layout, name, &found)) {
            return found;
        }
        if (pattern_matches(layout->pattern, name, strlen(name))) {
            found = (lookup_t){layout, strlen(name), ""};
        }
    }
    /* A `*` must not capture the server's own collections, or the library's physical ones. */
    const bool by_pattern = found.layout && strchr(found.layout->pattern, '*');
    if (by_pattern && (strncmp(name, "system.", 7) == 0 || strchr(name, '$') ||
                       name_ends_as_generation(name) || config_owns(config, database, name))) {
        return (lookup_t){0};
    }
    return found;
}
