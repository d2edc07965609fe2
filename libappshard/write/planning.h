/* Plans a write under the call's catalog. The decisions themselves are in plan/write_plan.h. */
#ifndef APPSHARD_WRITE_PLANNING_H
#define APPSHARD_WRITE_PLANNING_H

#include "plan/write_plan.h"
#include "server/status.h"

write_setting_t write_setting_of(const call_t *call);

MUST_CHECK status_t planning_insert(call_t *call, insert_mode_t mode, insert_plan_t *plan);

/* An update, a delete or a find-and-modify, with all that follows from it under one layout. */
typedef struct {
    const operation_t *op;
    status_t refusal; /* The statement cannot run, and the members below have no meaning. */
    const bson_t *command_opts;
    const bson_t *read_opts; /* The options for the reads that serve it, such as the collation. */
    const bson_t *guard;     /* See write/guard.h. */
    read_plan_t search;
    modification_plan_t plan;
} modification_t;

/* The result borrows `op` and `command_opts`, and its other documents live in the call's arena. */
modification_t planning_modification(call_t *call, const operation_t *op,
                                     const bson_t *command_opts);

/* Appends the operation's write plan to a report of `explain`. It appends nothing for a read.
 * `search` is the operation's read plan, which an insert does not need. */
void planning_report(call_t *call, const operation_t *op, const read_plan_t *search,
                     bson_t *report);

#endif
