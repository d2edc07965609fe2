/* The drop command on a logical collection. */
#ifndef APPSHARD_DDL_DROP_H
#define APPSHARD_DDL_DROP_H

#include "catalog/record.h"
#include "server/status.h"

/* The call must be a CALL_DROP. After a failure the record may stay locked until the next caller
 * finishes the drop. */
MUST_CHECK status_t ddl_drop(call_t *call, const bson_t *command, const bson_t **reply);
/* Finishes the drop that holds the lock of this record. */
MUST_CHECK status_t drop_finish(call_t *call, const record_t *silent);

#endif
