/* The raw commands that read: find, aggregate, count, distinct, their cursors, and explain. */
#ifndef APPSHARD_API_COMMAND_READ_H
#define APPSHARD_API_COMMAND_READ_H

#include "server/call.h"

bool command_find(call_t *call, const bson_t *command, const bson_t **reply);
bool command_count_distinct(call_t *call, const bson_t *command, const bson_t **reply);
/* getMore and killCursors. */
bool command_follow_cursor(call_t *call, const bson_t *command, const bson_t **reply);
bool command_explain(call_t *call, const bson_t *command, const bson_t **reply);

#endif
