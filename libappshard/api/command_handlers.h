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
    /* The command changes indexes or options, which a plain collection keeps by itself. */
    bool changes_schema;
    /* An index command has this in place of `run`. It answers by the indexes that it found before
     * it changed any, so `before` is NULL at first, and keeps them across a restart. */
    status_t (*run_on_indexes)(call_t *call, const bson_t *command, const bson_t **before,
                               const bson_t **reply);
} command_handler_t;

/* Never returns NULL: a command with no meaning over a layout gets a handler that refuses it. */
const command_handler_t *command_handler_for(arena_t *arena, const target_t *target,
                                             const bson_t *command);

#endif
