#include "plan/event_names.h"

#include "layout/names.h"

#define GENERATION_REGEX "(?:_(?:g|old)[0-9]+)"

event_rules_t event_rules_new(arena_t *arena)
{
    return (event_rules_t){arena, list_new(arena), list_new(arena), list_new(arena)};
}

static const char *regex_of_pattern(arena_t *arena, const char *pattern)
{
    const char *star = strchr(pattern, '*');
    if (!star) {
        return regex_escape(arena, pattern);
    }
    const char *head = arena_strndup(arena, pattern, (size_t)(star - pattern));
    return arena_printf(arena, "%s.*%s", regex_escape(arena, head),
                        regex_of_pattern(arena, star + 1));
}

/* Returns the arguments of `$regexMatch` or `$regexFind`. The logical name is the one capture. */
static const bson_t *name_search(arena_t *arena, const char *logical, const char *suffix)
{
    return DOC(arena, "input", "$$ns.coll", "regex",
               BCON_UTF8(arena_printf(arena, "^(%s)%s\\z", logical, suffix)), "options", "s");
}

static bson_t *branch_for(arena_t *arena, const layout_t *layout, const bson_t *search)
{
    return DOC(arena, "case", "{", "$and", "[", "{", "$eq", "[", "$$ns.db", "{", "$literal",
               BCON_UTF8(layout->database), "}", "]", "}", "{", "$regexMatch",
               BCON_DOCUMENT(search), "}", "]", "}");
}

static void hide(event_rules_t *rules, const layout_t *layout, const char *logical,
                 const char *suffix)
{
    bson_t *branch = branch_for(rules->arena, layout, name_search(rules->arena, logical, suffix));
    BSON_APPEND_BOOL(branch, "then", false);
    list_add(&rules->hidden, branch);
}

static void hide_tables(event_rules_t *rules, const layout_t *layout, const char *logical)
{
    arena_t *arena = rules->arena;
    VEC_EACH (i, layout->tables) {
        const table_t *table = &layout->tables.items[i];
        hide(rules, layout, logical,
             arena_printf(arena, "%s" GENERATION_REGEX "%s%s",
                          regex_escape(arena, table_title(arena, "", table)),
                          table_is_log(table) ? "" : "?", partition_suffix_regex(arena, table)));
    }
}

static const bson_t *branch_for_log(arena_t *arena, const layout_t *layout, const char *logical)
{
    const table_t *log = layout_log(layout);
    const table_t unsplit = {.name = "", .generation = log->generation, .state = log->state};
    const char *generation = partition_name(arena, "", &unsplit, (partition_t){0});
    const bson_t *any =
        name_search(arena, logical,
                    arena_printf(arena, "%s%s", generation, partition_suffix_regex(arena, log)));
    const bson_t *first = name_search(
        arena, logical, regex_escape(arena, partition_name(arena, "", log, first_partition(log))));
    bson_t *branch = branch_for(arena, layout, any);
    BCON_APPEND(branch, "then", "{", "name", "{", "$first", "{", "$getField", "{", "field",
                "captures", "input", "{", "$regexFind", BCON_DOCUMENT(any), "}", "}", "}", "}",
                "is_first", "{", "$regexMatch", BCON_DOCUMENT(first), "}", "}");
    return branch;
}

void event_rules_add_configured(event_rules_t *rules, const layout_t *layout)
{
    const char *logical = regex_of_pattern(rules->arena, layout->pattern);
    hide(rules, layout, LAYOUTS_COLLECTION, "(?:\\..*)?");
    hide(rules, layout, logical,
         "(?:\\.aside\\.(?:log|rows|spec)\\.[0-9a-f]{8}|.*\\.appshard_late)");
    hide_tables(rules, layout, logical);
    list_add(&rules->usual, branch_for_log(rules->arena, layout, logical));
}

void event_rules_add_stored(event_rules_t *rules, const char *logical, const layout_t *layout,
                            bool is_in_use)
{
    const char *regex = regex_escape(rules->arena, logical);
    hide_tables(rules, layout, regex);
    if (is_in_use) {
        list_add(&rules->exact, branch_for_log(rules->arena, layout, regex));
    }
}

const bson_t *event_rules_expression(const event_rules_t *rules, const char *path)
{
    list_t branches = list_new(rules->arena);
    list_add_all(&branches, rules->exact.doc);
    list_add_all(&branches, rules->hidden.doc);
    list_add_all(&branches, rules->usual.doc);
    return DOC(rules->arena, "$let", "{", "vars", "{", "ns", BCON_UTF8(path), "}", "in", "{",
               "$switch", "{", "branches", BCON_ARRAY(branches.doc), "default", BCON_NULL, "}", "}",
               "}");
}
