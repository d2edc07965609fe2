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

static lookup_t find_layout(const config_t *config, const char *database, const char *name)
{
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
    return found;
}

static bool is_by_wildcard(lookup_t found)
{
    return found.layout && found.table[0] == '\0' && strchr(found.layout->pattern, '*');
}

static bool is_servers_own(const char *name)
{
    return strncmp(name, "system.", strlen("system.")) == 0 || strchr(name, '$');
}

/* A `*` must not capture the library's physical collections. */
static bool is_reserved(const config_t *config, const char *database, const char *name,
                        lookup_t found)
{
    if (is_servers_own(name)) {
        return false;
    }
    if (is_by_wildcard(found)) {
        return name_ends_as_generation(name) || config_owns(config, database, name);
    }
    return !found.layout && config_owns(config, database, name);
}

bool config_reserves(const config_t *config, const char *database, const char *name)
{
    return config->failure.domain == 0 &&
           is_reserved(config, database, name, find_layout(config, database, name));
}

lookup_t config_lookup(const config_t *config, const char *database, const char *name)
{
    if (config->failure.domain != 0) {
        return (lookup_t){&config->layouts.items[0], strlen(name), ""};
    }
    const lookup_t found = find_layout(config, database, name);
    if (is_by_wildcard(found) &&
        (is_servers_own(name) || is_reserved(config, database, name, found))) {
        return (lookup_t){0};
    }
    return found;
}
