/* An update, delete or find-and-modify, with what follows from it under the call's layout. */
#ifndef APPSHARD_WRITE_MODIFICATION_H
#define APPSHARD_WRITE_MODIFICATION_H

#include "plan/write_plan.h"
#include "server/call.h"

typedef struct {
    const operation_t *op;
    const bson_t *command_opts;
    const bson_t *read_opts; /* The options for the reads that serve it, such as the collation. */
    const bson_t *guard;     /* The expression that the precondition compares. */
    read_plan_t search;
    write_setting_t setting;
    write_plan_t plan;
} modification_t;

/* Plans the write, without I/O. The result borrows `op` and `command_opts`, and its other documents
 * live in the call's arena. */
modification_t modification_describe(call_t *call, const operation_t *op,
                                     const bson_t *command_opts, const read_plan_t *search);
/* Plans again if the call has since learned that a reshard has begun or ended. */
void modification_keep_current(call_t *call, modification_t *modification);

#endif
