/* Which physical collections exist. Results live in the call's arena. */
#ifndef APPSHARD_CATALOG_INVENTORY_H
#define APPSHARD_CATALOG_INVENTORY_H

#include "plan/collection_set.h"
#include "server/status.h"

/* Appends the names of all collections that start with the logical name. */
MUST_CHECK status_t inventory_names(call_t *call, strings_t *names);
/* The same without the views, such as fences. */
MUST_CHECK status_t inventory_collection_names(call_t *call, strings_t *names);
/* Returns a table's collections among those names, in the order of their partitions. Those of a
 * leaving period are no part of the table; see catalog/periods.h. */
collection_set_t inventory_select(call_t *call, const table_t *table, const strings_t *names);
collection_set_t inventory_select_leaving(call_t *call, const table_t *table,
                                          const strings_t *names);
/* Returns those of all tables, with the log's last. */
strings_t inventory_leaving(call_t *call, const strings_t *names);
/* Lists the names, views included, and selects the table's collections among them. */
MUST_CHECK status_t inventory_of_table(call_t *call, const table_t *table,
                                       collection_set_t *existing);
/* Whether a set from inventory_select() has the partition. */
bool inventory_has(const collection_set_t *existing, const partition_t *partition);

/* A purge renames a collection aside before it drops it as empty; see admin/set_aside.h. The new
 * name tells only what it may hold, so that it means the same under any later layout. A template of
 * ddl/template.h has such a name too, and so has what catalog/unknown.h finds. */
#define TEMPLATE_INFIX ".aside.spec."
typedef enum {
    ASIDE_NONE,
    ASIDE_DOCUMENTS,
    ASIDE_ROWS,
    ASIDE_UNKNOWN,
    ASIDE_TEMPLATE
} aside_kind_t;

const char *inventory_new_aside_name(call_t *call, aside_kind_t kind);
aside_kind_t inventory_aside_kind(const call_t *call, const char *name);
strings_t inventory_aside(call_t *call, const strings_t *names, aside_kind_t kind);

/* Returns those of the names that belong to a layout which a reshard has replaced, or is building:
 * retired data, and unless `only_retired` also fences, half-built tables, leaving periods and what
 * is aside. */
strings_t inventory_leftovers(call_t *call, const strings_t *names, bool only_retired);

/* Narrows a set to the collections that exist. If none does, the set becomes one other collection
 * of the table: nothing matches there, but the server checks the call against real indexes. */
MUST_CHECK status_t inventory_narrow(call_t *call, collection_set_t *collections);
/* The same, but only where the listing is likely to save more round trips than it costs. */
MUST_CHECK status_t inventory_narrow_if_wide(call_t *call, collection_set_t *collections);

#endif
