#ifndef APPSHARD_API_CURSOR_H
#define APPSHARD_API_CURSOR_H

#include "plan/operation.h"
#include "read/replay.h"
#include "read/stream.h"
#include "server/call.h"

typedef enum { CURSOR_NEW, CURSOR_CHECKED, CURSOR_OPEN, CURSOR_DONE } cursor_state_t;

struct appshard_cursor {
    mongoc_cursor_t *plain; /* where set, it answers every call */
    call_t call;
    operation_t op;
    bool is_command;
    cursor_state_t state;
    stream_t *stream;
    const bson_t *current;
    replay_t replay;
};

/* These copy all that they are given, so a cursor may outlive its collection. No I/O. */
appshard_cursor_t *cursor_for_read(const target_t *target, concerns_t concerns,
                                   const operation_t *op);
/* Its one document is the command's reply. */
appshard_cursor_t *cursor_for_command(const target_t *target, concerns_t concerns,
                                      const bson_t *command);
appshard_cursor_t *cursor_failed(const bson_error_t *error, const bson_t *reply);

#endif
