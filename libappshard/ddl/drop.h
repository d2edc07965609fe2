/* The drop command on a logical collection. */
#ifndef APPSHARD_DDL_DROP_H
#define APPSHARD_DDL_DROP_H

#include "server/status.h"

/* The call must be a CALL_DROP. After a failure the record may stay locked until a drop is run
 * again. */
MUST_CHECK status_t ddl_drop(call_t *call, const bson_t *command, const bson_t **reply);

#endif
