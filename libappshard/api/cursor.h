/* The cursor, which the public header calls appshard_cursor_t. */
#ifndef APPSHARD_API_CURSOR_H
#define APPSHARD_API_CURSOR_H

#include "read/read.h"
#include "read/replay.h"
#include "read/stream.h"

typedef enum {
    CURSOR_NEW,
    CURSOR_CHECKED, /* The driver has checked the arguments, but nothing has been read. */
    CURSOR_OPEN,    /* The last step gave a document. */
    CURSOR_DONE,    /* The last step met the end, or failed. */
} cursor_state_t;

typedef status_t (*command_runner_t)(call_t *call, const bson_t *command, const bson_t **reply);

struct appshard_cursor {
    /* The driver's cursor, for a read that is not routed. Where it is set, it answers every call,
     * and the other members are unused. */
    mongoc_cursor_t *driver;

    /* The cursor's whole life is one call, and the cursor holds a reference to the call's router.
     * A cursor from cursor_failed() has a zeroed call. */
    call_t call;
    operation_t op; /* A copy of what the caller asked for. The setters change its options. */
    /* If set, `op.body` is a raw command, whose reply is the cursor's one document. */
    command_runner_t run_command;
    /* A raw command's cursor has an id of the library's own. It may hold documents that it has read
     * and not yet given, which come first. */
    int64_t raw_id;
    docs_t held;
    size_t held_given;
    arena_t held_arena;
    cursor_state_t state;
    status_t status; /* A failure is final: no later step clears it. */
    const bson_t *current;

    /* A reshard or a purge makes the cursor start again, with a new read and a new stream. */
    read_t read;
    stream_t *stream; /* It is NULL until the read has been prepared. */
    retry_t retry;
    replay_t replay;
};

/* These copy all that they are given, so a cursor may outlive its collection handle. They do no
 * I/O, and the caller destroys the result. */
appshard_cursor_t *cursor_for_read(const target_t *target, concerns_t concerns,
                                   const operation_t *op);
appshard_cursor_t *cursor_for_command(const target_t *target, concerns_t concerns,
                                      const bson_t *command, command_runner_t run);
/* Returns a cursor that has already failed with this error. `reply` may be NULL. */
appshard_cursor_t *cursor_failed(const bson_error_t *error, const bson_t *reply);

/* Makes the cursor give these documents before those that it has yet to give. It copies them. */
void cursor_put_back(appshard_cursor_t *cursor, const docs_t *docs);

#endif
