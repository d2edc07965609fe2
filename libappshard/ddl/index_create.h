/* The createIndexes command on a logical collection. */
#ifndef APPSHARD_DDL_INDEX_CREATE_H
#define APPSHARD_DDL_INDEX_CREATE_H

#include "server/status.h"

MUST_CHECK status_t indexes_create(call_t *call, const bson_t *command, const bson_t **first_seen,
                                   const bson_t **reply);

#endif
