/* Turns a raw command into operations. */
#ifndef APPSHARD_PLAN_PARSE_H
#define APPSHARD_PLAN_PARSE_H

#include "base/arena.h"
#include "plan/operation.h"

typedef struct {
    VEC(operation_t) ops; /* There is one, unless the command is a batch of writes. */
    const bson_t *opts;   /* A batch's own options, without `ordered` and `readConcern`. */
    bool ordered;
} parsed_command_t;

/* The operations point into the command. Returns false for a command that is no find, aggregate,
 * count, distinct or write, and for one whose parts are missing or of the wrong type. */
bool command_parse(arena_t *arena, const bson_t *command, parsed_command_t *parsed);

#endif
