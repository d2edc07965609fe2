/* The dropIndexes command, and its steps, which also undo a failed createIndexes. */
#ifndef APPSHARD_DDL_INDEX_DROP_H
#define APPSHARD_DDL_INDEX_DROP_H

#include "layout/layout.h"
#include "server/status.h"

MUST_CHECK status_t indexes_drop(call_t *call, const bson_t *command, const bson_t **first_seen,
                                 const bson_t **reply);

MUST_CHECK status_t indexes_drop_where_present(call_t *call, const char *collection,
                                               const bson_t *names);
/* Drops the indexes, and then makes all that the layout and the record ask for. A dropped index may
 * have taken the place of one of the layout's own, or another process may have recorded it anew. */
MUST_CHECK status_t indexes_drop_from_table(call_t *call, const table_t *table,
                                            const bson_t *names);
/* The log goes last, because a drop that is run again finds the index by listing the log's. */
MUST_CHECK status_t indexes_drop_from_tables(call_t *call, const tables_t *tables,
                                             const bson_t *names);

/* Drops the layout's own indexes from a collection that has left its layout. */
MUST_CHECK status_t indexes_drop_own(call_t *call, const char *collection);

#endif
