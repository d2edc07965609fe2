/* The raw insert, update, delete and findAndModify commands. */
#ifndef APPSHARD_API_COMMAND_WRITE_H
#define APPSHARD_API_COMMAND_WRITE_H

#include "server/call.h"

bool command_write(call_t *call, const bson_t *command, const bson_t **reply);
bool command_find_and_modify(call_t *call, const bson_t *command, const bson_t **reply);

#endif
