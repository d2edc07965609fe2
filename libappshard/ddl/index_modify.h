/* The collMod command, where it changes one of the program's indexes. */
#ifndef APPSHARD_DDL_INDEX_MODIFY_H
#define APPSHARD_DDL_INDEX_MODIFY_H

#include "server/status.h"

MUST_CHECK status_t index_modify(call_t *call, const bson_t *command, const bson_t **reply);

#endif
