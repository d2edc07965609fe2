/* Gives the write planner what it must know of a call. The call must have its catalog. */
#ifndef APPSHARD_WRITE_SETTING_H
#define APPSHARD_WRITE_SETTING_H

#include "plan/write_plan.h"
#include "server/status.h"

write_setting_t write_setting_of(const call_t *call);
/* Returns the failure for a plan with the strategy WRITE_REFUSED. */
RETURNS_FAILURE status_t write_setting_refusal(call_t *call);

/* Appends the operation's write plan to a report of `explain`. It appends nothing for a read.
 * `search` is the operation's read plan, which an insert does not need. */
void write_setting_report(call_t *call, const operation_t *op, const read_plan_t *search,
                          bson_t *report);

#endif
