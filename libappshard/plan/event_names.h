/* Tells a change stream what a physical name stands for.
 *
 * A stream's pipeline is fixed when it opens, so the rules also cover the names that any later
 * migration can give: all of those have a generation in them. */
#ifndef APPSHARD_PLAN_EVENT_NAMES_H
#define APPSHARD_PLAN_EVENT_NAMES_H

#include "base/doc.h"
#include "layout/layout.h"

typedef enum {
    RULES_EXACT,        /* The first generation of one collection's log, and its logical name. */
    RULES_HIDDEN,       /* The records, known query tables, and what is staged, retired or aside. */
    RULES_LATER_LOGS,   /* A log of any later generation. */
    RULES_LATER_TABLES, /* A query table of any later generation. */
    RULES_WILDCARD,     /* The same as the first, for a namespace with a `*`. */
    RULES_COUNT
} rule_rank_t;

/* Each list holds branches of a `$switch`, for the namespace in the variable `ns`. An earlier list
 * has priority. */
typedef struct {
    arena_t *arena;
    list_t branches[RULES_COUNT];
} event_rules_t;

event_rules_t event_rules_new(arena_t *arena);
/* Adds a layout of shard.ini, for one logical collection, or with NULL for its whole namespace. */
void event_rules_add_configured(event_rules_t *rules, const char *logical, const layout_t *layout);
/* Adds the layout that one logical collection has now, or one that it had or will have. */
void event_rules_add_stored(event_rules_t *rules, const char *logical, const layout_t *layout);

/* Returns an expression over the namespace at `path`, such as "$ns". It gives the logical name for
 * a collection of a log, true for a logical name itself, false for a hidden collection, and null
 * for any other. */
const bson_t *event_rules_expression(const event_rules_t *rules, const char *path);

#endif
