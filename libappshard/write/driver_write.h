/* Sends one command's statements through the driver's own write calls. The driver retries those
 * where that is safe, which it never does for a raw command. */
#ifndef APPSHARD_WRITE_DRIVER_WRITE_H
#define APPSHARD_WRITE_DRIVER_WRITE_H

#include "write/send.h"

typedef struct {
    send_kind_t kind;
    docs_t statements;
    const destination_t *destination;
    const bson_t *command_opts;
    durability_t durability;
    bool ordered;
} driver_write_t;

/* Whether one of the driver's calls can express the command. */
bool driver_write_can_send(call_t *call, const driver_write_t *write);

/* Sets `reply` to what the server's own reply would have: `n`, `nModified`, `upserted` and
 * `writeErrors`. A write error is no failure, and `rejection` is then the driver's error for it. */
MUST_CHECK status_t driver_write_run(call_t *call, const driver_write_t *write,
                                     const bson_t **reply, bson_error_t *rejection);

#endif
