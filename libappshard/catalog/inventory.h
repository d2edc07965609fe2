/* Which physical collections exist. */
#ifndef APPSHARD_CATALOG_INVENTORY_H
#define APPSHARD_CATALOG_INVENTORY_H

#include "plan/union.h"
#include "server/call.h"

/* The names of all collections that start with the logical name. */
bool inventory_names(call_t *call, strings_t *names);
/* A table's collections among those names, in the order of their partitions. */
collection_set_t inventory_select(call_t *call, const table_t *table, const strings_t *names);
/* Those among the names that belong to a layout which the record has left behind, or is moving
 * to: old data, fences and half-built tables. */
strings_t inventory_leftovers(call_t *call, const strings_t *names, bool only_retired);

bool inventory_of_table(call_t *call, const table_t *table, collection_set_t *existing);
/* Narrows a scope to what exists. If none of it does, it takes another collection of the table:
 * nothing matches there, but the server checks the call against the real indexes. */
bool inventory_narrow(call_t *call, collection_set_t *collections);

/* The same, where the listing is likely to save round trips. */
bool inventory_narrow_if_wide(call_t *call, collection_set_t *collections);

#endif
