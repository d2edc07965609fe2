/* Commands on a logical collection as a whole. It exists when any collection of its log does. */
#ifndef APPSHARD_DDL_COLLECTION_H
#define APPSHARD_DDL_COLLECTION_H

#include "server/status.h"

MUST_CHECK status_t ddl_create(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t ddl_modify(call_t *call, const bson_t *command, const bson_t **reply);
/* The call must be a CALL_DROP. After a failure the record may stay locked until a drop is run
 * again. */
MUST_CHECK status_t ddl_drop(call_t *call, const bson_t *command, const bson_t **reply);

#endif
