/* The renameCollection command, where at least one of its two names is logical. */
#ifndef APPSHARD_DDL_RENAME_H
#define APPSHARD_DDL_RENAME_H

#include "server/status.h"

/* The call is on the database "admin". After a failure both records may stay locked until the same
 * rename is run again. */
MUST_CHECK status_t rename_run(call_t *call, const bson_t *command, const bson_t **reply);

#endif
