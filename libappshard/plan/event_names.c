#include "plan/event_names.h"

#include "layout/names.h"

#define ANY_GENERATION "_(?:g|old)[0-9]+"
#define ANY_PARTITION "(?:_.*)?"

event_rules_t event_rules_new(arena_t *arena)
{
    event_rules_t rules = {.arena = arena};
    for (rule_rank_t rank = 0; rank < RULES_COUNT; rank++) {
        rules.branches[rank] = list_new(arena);
    }
    return rules;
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

/* The rules for the logical names of one database that match a regular expression. */
typedef struct {
    event_rules_t *rules;
    const layout_t *layout;
    const char *logical;
} scope_t;

static void add_constant(const scope_t *scope, rule_rank_t rank, const char *suffix, bool meaning)
{
    arena_t *arena = scope->rules->arena;
    bson_t *branch = branch_for(arena, scope->layout, name_search(arena, scope->logical, suffix));
    BSON_APPEND_BOOL(branch, "then", meaning);
    list_add(&scope->rules->branches[rank], branch);
}

static void add_log(const scope_t *scope, rule_rank_t rank, const char *suffix)
{
    arena_t *arena = scope->rules->arena;
    const bson_t *search = name_search(arena, scope->logical, suffix);
    bson_t *branch = branch_for(arena, scope->layout, search);
    BCON_APPEND(branch, "then", "{", "$first", "{", "$getField", "{", "field", "captures", "input",
                "{", "$regexFind", BCON_DOCUMENT(search), "}", "}", "}", "}");
    list_add(&scope->rules->branches[rank], branch);
}

static void add_tables(const scope_t *scope, rule_rank_t rank_of_log)
{
    arena_t *arena = scope->rules->arena;
    VEC_EACH (i, scope->layout->tables) {
        const table_t *table = &scope->layout->tables.items[i];
        const char *partition = partition_suffix_regex(arena, table);
        if (!table_is_log(table)) {
            const char *suffix = arena_printf(arena, "_%s(?:" ANY_GENERATION ")?%s",
                                              regex_escape(arena, table->name), partition);
            add_constant(scope, RULES_HIDDEN, suffix, false);
        } else if (table->generation == 1 && table_is_partitioned(table)) {
            add_log(scope, rank_of_log, partition);
        }
    }
}

void event_rules_add_configured(event_rules_t *rules, const char *logical, const layout_t *layout)
{
    arena_t *arena = rules->arena;
    const scope_t scope = {rules, layout,
                           logical ? regex_escape(arena, logical)
                                   : regex_of_pattern(arena, layout->pattern)};
    const rule_rank_t rank =
        !logical && strchr(layout->pattern, '*') ? RULES_WILDCARD : RULES_EXACT;
    add_tables(&scope, rank);
    add_constant(&scope, rank, "", true);
    add_constant(&(scope_t){rules, layout, LAYOUTS_COLLECTION}, RULES_HIDDEN, "(?:\\..*)?", false);
    add_constant(&scope, RULES_HIDDEN,
                 "(?:_old[0-9]+" ANY_PARTITION "|\\.aside\\.[a-z]+\\.[0-9a-f]{8}|.*\\.appshard_.*)",
                 false);
    add_log(&scope, RULES_LATER_LOGS, "_g[0-9]+" ANY_PARTITION);
    add_constant(&scope, RULES_LATER_TABLES, "_.+" ANY_GENERATION ANY_PARTITION, false);
}

void event_rules_add_stored(event_rules_t *rules, const char *logical, const layout_t *layout)
{
    add_tables(&(scope_t){rules, layout, regex_escape(rules->arena, logical)}, RULES_EXACT);
}

const bson_t *event_rules_expression(const event_rules_t *rules, const char *path)
{
    list_t branches = list_new(rules->arena);
    for (rule_rank_t rank = 0; rank < RULES_COUNT; rank++) {
        list_add_all(&branches, rules->branches[rank].doc);
    }
    return DOC(rules->arena, "$let", "{", "vars", "{", "ns", BCON_UTF8(path), "}", "in", "{",
               "$switch", "{", "branches", BCON_ARRAY(branches.doc), "default", BCON_NULL, "}", "}",
               "}");
}
