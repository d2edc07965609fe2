#ifndef APPSHARD_DDL_RENAME_H
#define APPSHARD_DDL_RENAME_H

#include "server/call.h"

/* Runs a renameCollection command of which either side is logical. The call is on "admin". */
bool rename_run(call_t *call, const bson_t *command, const bson_t **reply);

#endif
