/* A raw command, as operations. */
#ifndef APPSHARD_API_COMMAND_PARSE_H
#define APPSHARD_API_COMMAND_PARSE_H

#include "plan/parse.h"
#include "server/call.h"

/* A malformed command fails in the server's own words, where it has any. */
bool command_parse_or_fail(call_t *call, const bson_t *command, parsed_command_t *parsed);

#endif
