/* Runs a raw command that command_routing.h has found to be routed. */
#ifndef APPSHARD_API_COMMAND_H
#define APPSHARD_API_COMMAND_H

#include "server/call.h"

/* Which of the handle's concerns the driver's function applies. Its name tells: it has "read",
 * "write", both or neither. The values are flags. */
typedef enum {
    COMMAND_GENERIC = 0,
    COMMAND_READS = 1,
    COMMAND_WRITES = 2,
    COMMAND_READS_WRITES = 3
} command_mode_t;

/* A command as the caller gave it. It borrows all that it points to. */
typedef struct {
    appshard_t *router;
    mongoc_client_t *client;
    const char *database;
    concerns_t concerns; /* `mode` decides which of these apply. */
    command_mode_t mode;
    const bson_t *body;
    const bson_t *opts; /* Further fields for the body, and the driver's own options; or NULL. */
} command_t;

/* This is a whole public call. As in the driver, `reply` is initialized after a failure too, and
 * both it and `error` may be NULL. */
bool command_run(const command_t *command, bson_t *reply, bson_error_t *error);

#endif
