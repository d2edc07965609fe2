/* Gives the events of a database's or a deployment's change stream their logical names. */
#ifndef APPSHARD_PLAN_EVENT_NAMES_H
#define APPSHARD_PLAN_EVENT_NAMES_H

#include "base/doc.h"
#include "layout/layout.h"

/* The rules that tell what a physical name stands for. Each list holds branches of a `$switch`, for
 * the namespace in the variable `ns`. An earlier list has priority. */
typedef struct {
    arena_t *arena;
    list_t exact;  /* The logs that a record names. */
    list_t hidden; /* Query tables, the records, and the logs of other generations. */
    list_t usual;  /* The logs that shard.ini names. */
} event_rules_t;

event_rules_t event_rules_new(arena_t *arena);
/* Adds a layout of shard.ini, as it is stored before any reshard. */
void event_rules_add_configured(event_rules_t *rules, const layout_t *layout);
/* Adds the layout that one logical collection has now, or one that it had or will have. */
void event_rules_add_stored(event_rules_t *rules, const char *logical, const layout_t *layout,
                            bool is_in_use);

/* Returns an expression over the namespace at `path`, such as "$ns". It gives null for a collection
 * of the program's own, false for a hidden one, and otherwise {name, is_first}: the logical name,
 * and whether the collection is the log's first partition. */
const bson_t *event_rules_expression(const event_rules_t *rules, const char *path);

#endif
