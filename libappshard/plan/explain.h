/* Describes a read plan to the user. `periods` are the periods that exist. */
#ifndef APPSHARD_PLAN_EXPLAIN_H
#define APPSHARD_PLAN_EXPLAIN_H

#include "plan/read_plan.h"

/* Whether the plan reads every bucket or, in a table without buckets, every collection. */
bool read_plan_scatters(const read_plan_t *plan);
/* Appends the fields that docs/command.md gives for `explain`. */
void read_plan_report(arena_t *arena, const char *logical, const plan_input_t *input,
                      const operation_t *op, const read_plan_t *plan, const periods_t *periods,
                      bson_t *report);
/* Returns the plan as one line, for a log message. */
const char *read_plan_summary(arena_t *arena, const char *logical, const operation_t *op,
                              const read_plan_t *plan, const periods_t *periods);
/* Appends the words to a report, unless they are NULL or it has that field already. */
void explain_add(bson_t *report, const char *name, const char *words);
/* Returns the warning for a call on so many collections. */
const char *explain_many_collections(arena_t *arena, size_t count);

#endif
