/* Has the server judge and spell a command on indexes or options. The command runs on a template:
 * an empty collection that has the program's schema, and lives for this one command. */
#ifndef APPSHARD_DDL_TEMPLATE_H
#define APPSHARD_DDL_TEMPLATE_H

#include "plan/schema.h"
#include "server/status.h"

/* `before` is NULL where the logical collection does not exist. The reply, or the failure, is then
 * the one that a plain collection without documents would give. It fails with FAILURE_OVERTAKEN if
 * the template was dropped meanwhile. */
MUST_CHECK status_t template_run(call_t *call, const schema_t *before, const bson_t *command,
                                 schema_t *after, const bson_t **reply);

#endif
