/* Raw commands. One that names no logical collection goes to the driver as it is. */
#ifndef APPSHARD_API_COMMAND_H
#define APPSHARD_API_COMMAND_H

#include "server/call.h"

/* Which defaults the driver's function adds: as its name has "read", "write", both or neither. */
typedef enum {
    COMMAND_PLAIN = 0,
    COMMAND_READS = 1,
    COMMAND_WRITES = 2,
    COMMAND_READS_WRITES = 3
} command_mode_t;

typedef struct {
    appshard_t *shard;
    mongoc_client_t *client;
    const char *database;
    concerns_t concerns;
    command_mode_t mode;
    const bson_t *body;
    const bson_t *opts;
} command_t;

/* No I/O. */
bool command_is_routed(const appshard_t *shard, const char *database, const bson_t *body);
/* For a command that is routed. */
bool command_run(const command_t *command, bson_t *reply, bson_error_t *error);

#endif
