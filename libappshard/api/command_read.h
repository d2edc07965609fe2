/* The raw commands that read: find, aggregate, count, distinct, their cursors, and explain. */
#ifndef APPSHARD_API_COMMAND_READ_H
#define APPSHARD_API_COMMAND_READ_H

#include "exec/call.h"
#include "plan/parse.h"
#include "plan/request.h"

bool command_find(call_t *call, const bson_t *command, const bson_t **reply);
bool command_tally(call_t *call, const bson_t *command, const bson_t **reply);
/* getMore and killCursors. */
bool command_follow_cursor(call_t *call, const bson_t *command, const bson_t **reply);
bool command_explain(call_t *call, const bson_t *command, const bson_t **reply);

/* A malformed command fails in the server's own words, where it has any. */
bool command_parse_or_fail(call_t *call, const bson_t *command, parsed_command_t *parsed);

/* The one command that answers the request; of a chain, the first. */
const bson_t *request_command(call_t *call, const request_t *request);

#endif
