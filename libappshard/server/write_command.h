/* Sends one insert, update, delete or findAndModify command, and sends it again where that is safe.
 *
 * Outside a transaction the server makes a write wait for any transaction that holds its document,
 * even one whose writer has died. The write therefore gets a short `maxTimeMS`. When that runs out,
 * stalled transactions are ended, and the command is sent again.
 *
 * The driver's own write calls cannot do so, since they take no `maxTimeMS` for an update, and
 * choose a new `txnNumber` each time. So the library numbers its retryable writes itself. */
#ifndef APPSHARD_SERVER_WRITE_COMMAND_H
#define APPSHARD_SERVER_WRITE_COMMAND_H

#include "server/handles.h"
#include "server/status.h"

typedef enum {
    RESEND_NEVER,
    RESEND_AS_IT_IS, /* The command does no harm if it is applied twice. */
    /* It goes as a retryable write, unless the URI has turned those off. The server then skips each
     * statement that has changed a document already. */
    RESEND_AS_RETRYABLE,
} resend_t;

typedef struct {
    const char *database;
    const bson_t *command;
    durability_t durability;
    resend_t resend;
    bool may_meet_transaction; /* A transaction of the library's may hold one of its documents. */
} write_command_t;

/* Gives the reply as run_write_command() does. The caller checks it for write errors. */
MUST_CHECK status_t write_command_run(call_t *call, const write_command_t *write,
                                      const bson_t **reply);

#endif
