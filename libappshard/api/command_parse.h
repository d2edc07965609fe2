/* Turns a raw command into operations, or into the error that the server has for it. */
#ifndef APPSHARD_API_COMMAND_PARSE_H
#define APPSHARD_API_COMMAND_PARSE_H

#include "plan/parse.h"
#include "server/status.h"

/* The result lives in the call's arena. A malformed command fails with the server's own error. If
 * the server finds nothing wrong with it, or cannot be asked safely, it is refused. */
MUST_CHECK status_t command_parse_or_fail(call_t *call, const bson_t *command,
                                          parsed_command_t *parsed);

#endif
