/* From a raw command to operations. */
#ifndef APPSHARD_PLAN_PARSE_H
#define APPSHARD_PLAN_PARSE_H

#include "base/arena.h"
#include "plan/operation.h"

typedef struct {
    VEC(operation_t) ops; /* one, unless the command is a batch of writes */
    const bson_t *opts;   /* a batch's own fields, without `ordered` */
    bool ordered;
} parsed_command_t;

/* False for another command, and for one whose parts are missing or of the wrong type. */
bool command_parse(arena_t *arena, const bson_t *command, parsed_command_t *parsed);

#endif
