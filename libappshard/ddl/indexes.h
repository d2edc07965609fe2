/* The index commands. The caller's indexes are on every collection of the log, and in the record
 * for those that are made later. */
#ifndef APPSHARD_DDL_INDEXES_H
#define APPSHARD_DDL_INDEXES_H

#include "server/call.h"

bool indexes_create(call_t *call, const bson_t *command, const bson_t **reply);
bool indexes_drop(call_t *call, const bson_t *command, const bson_t **reply);
bool indexes_list(call_t *call, const bson_t *command, const bson_t **reply);

/* The indexes of one physical collection, as an array; all of them, or those the caller sees. */
bool indexes_read(call_t *call, const char *collection, bool with_own, const bson_t **indexes);

#endif
