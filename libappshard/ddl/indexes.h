/* The index commands. The program's indexes are on every collection of the log, and in the record
 * for the collections that are made later. */
#ifndef APPSHARD_DDL_INDEXES_H
#define APPSHARD_DDL_INDEXES_H

#include "server/status.h"

MUST_CHECK status_t indexes_create(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t indexes_drop(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t indexes_list(call_t *call, const bson_t *command, const bson_t **reply);

/* Sets `indexes` to the array of one physical collection's indexes, without the layout's own. */
MUST_CHECK status_t indexes_read_visible(call_t *call, const char *collection,
                                         const bson_t **indexes);

#endif
