/* A write's outcome, in each of the forms that the driver and the server give it. */
#ifndef APPSHARD_API_REPLY_H
#define APPSHARD_API_REPLY_H

#include "write/write.h"

typedef enum {
    REPLY_INSERT, /* insertedCount */
    REPLY_UPDATE, /* modifiedCount, matchedCount, upsertedCount, upsertedId */
    REPLY_DELETE, /* deletedCount */
    REPLY_LEGACY, /* nInserted, nMatched... */
    REPLY_BULK,   /* the same, with write errors in the command domain */
} reply_form_t;

/* Runs a write for one of the driver's calls, after the driver's checks on its write concern.
 * Leaves the error in the call, and returns the reply. */
const bson_t *write_and_reply(call_t *call, const write_t *write, reply_form_t form);

/* The server's reply to an insert, update or delete command. */
const bson_t *command_reply_of(call_t *call, operation_kind_t kind, const write_result_t *outcome);
/* Fails the call if its write concern was not met. */
void fail_on_concern_error(call_t *call);

#endif
