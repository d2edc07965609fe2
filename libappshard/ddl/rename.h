/* The renameCollection command, where at least one of its two names is logical. */
#ifndef APPSHARD_DDL_RENAME_H
#define APPSHARD_DDL_RENAME_H

#include "catalog/record.h"
#include "server/status.h"

/* The call is on the database "admin". After a failure both records may stay locked until the next
 * caller finishes the rename. */
MUST_CHECK status_t rename_run(call_t *call, const bson_t *command, const bson_t **reply);
/* Finishes the rename that holds the lock of this record, or takes it back if it cannot succeed. */
MUST_CHECK status_t rename_finish(call_t *call, const record_t *silent);

#endif
