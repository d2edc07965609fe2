/* The raw explain command. */
#ifndef APPSHARD_API_COMMAND_EXPLAIN_H
#define APPSHARD_API_COMMAND_EXPLAIN_H

#include "server/status.h"

/* Gives the server's explanation of the first command that the operation would send. On a logical
 * collection the field `appshard` adds the library's own plan. It starts again by itself when the
 * layout changes under it. */
MUST_CHECK status_t command_explain(call_t *call, const bson_t *command, const bson_t **reply);

#endif
