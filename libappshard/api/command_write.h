/* The raw insert, update, delete and findAndModify commands. The call must be a CALL_WRITE. */
#ifndef APPSHARD_API_COMMAND_WRITE_H
#define APPSHARD_API_COMMAND_WRITE_H

#include "server/status.h"

/* Runs an insert, update or delete. As on the server, a write error is only a part of the reply.
 * But if the first one is a refusal of the library's, the command fails, and the failure holds the
 * reply. */
MUST_CHECK status_t command_write(call_t *call, const bson_t *command, const bson_t **reply);
MUST_CHECK status_t command_find_and_modify(call_t *call, const bson_t *command,
                                            const bson_t **reply);

#endif
