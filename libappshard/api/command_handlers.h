/* Which function runs each routed raw command, and in what kind of call. */
#ifndef APPSHARD_API_COMMAND_HANDLERS_H
#define APPSHARD_API_COMMAND_HANDLERS_H

#include "server/status.h"

/* What happens when a command fails because the layout has changed under it. */
typedef enum {
    RESTART_WHOLE_COMMAND, /* The command is safe to repeat, so its handler is run again. */
    RESTART_BY_HANDLER,    /* Only the handler knows what may be repeated, so it restarts itself. */
    RESTART_NEVER,         /* The failure is reported. */
} restart_policy_t;

typedef struct {
    const char *name;
    /* Sets `reply`, in the call's arena, when it succeeds. */
    status_t (*run)(call_t *call, const bson_t *command, const bson_t **reply);
    call_kind_t kind;
    restart_policy_t restart;
} command_handler_t;

/* Never returns NULL: a command with no meaning over a layout gets a handler that refuses it. */
const command_handler_t *command_handler_for(arena_t *arena, const target_t *target,
                                             const bson_t *command);

#endif
