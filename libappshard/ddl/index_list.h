/* The listIndexes command, and arrays of index specifications. The program's indexes are on every
 * collection of the log, and in the record for the collections that are made later. */
#ifndef APPSHARD_DDL_INDEX_LIST_H
#define APPSHARD_DDL_INDEX_LIST_H

#include "layout/layout.h"
#include "server/status.h"

/* The layout's own indexes must look absent. So where a command selects one, the server is asked
 * for this one instead, and answers with its own error. */
#define ABSENT_INDEX "_appshard_none"

MUST_CHECK status_t indexes_list(call_t *call, const bson_t *command, const bson_t **reply);

/* Sets `indexes` to the array of one physical collection's indexes, without the layout's own. */
MUST_CHECK status_t indexes_read_visible(call_t *call, const char *collection,
                                         const bson_t **indexes);

/* Returns the indexes that the program sees, which are all but the layout's own. */
const bson_t *indexes_visible(arena_t *arena, const bson_t *indexes);
const bson_t *indexes_names(arena_t *arena, const bson_t *indexes);
/* Returns those of `indexes` whose names `others` lacks. */
const bson_t *indexes_except(arena_t *arena, const bson_t *indexes, const bson_t *others);
/* Returns those of the program's indexes that the table's collections have. */
const bson_t *indexes_for_table(call_t *call, const table_t *table, const bson_t *indexes);
/* Returns the log, and then each query table that enforces one of the indexes. */
tables_t indexes_tables(call_t *call, const bson_t *indexes);

/* The server allows no two indexes with the same keys. Returns the names of the layout's indexes
 * that must go from the table, because one of these has their keys. */
const bson_t *indexes_replaced_names(call_t *call, const table_t *table, const bson_t *indexes);

#endif
