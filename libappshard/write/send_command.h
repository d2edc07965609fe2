/* One command of a send, for one collection. */
#ifndef APPSHARD_WRITE_SEND_COMMAND_H
#define APPSHARD_WRITE_SEND_COMMAND_H

#include "write/send.h"

typedef struct {
    send_t *send;
    const destination_t *destination;
    positions_t positions;
    durability_t durability;
    bson_oid_t election; /* The election id of the primary that answered. */
    bool has_answer;
    bool has_rejection;
    bool reply_is_in_use; /* Some receipt points into the reply, so its memory must stay. */
} send_command_t;

/* Sends the command, and fills the receipts of its statements, after a failure too. */
MUST_CHECK status_t send_command_run(call_t *call, send_command_t *command);

#endif
