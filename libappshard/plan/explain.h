/* A plan in print. */
#ifndef APPSHARD_PLAN_EXPLAIN_H
#define APPSHARD_PLAN_EXPLAIN_H

#include "plan/read_plan.h"

/* Whether it reaches every bucket; or, in a table without buckets, every collection. */
bool plan_scatters(const plan_t *plan);
/* Appends the fields that docs/command.md gives for `explain`. */
void plan_report(scratch_t *scratch, const char *logical, const subject_t *subject,
                 const operation_t *op, const plan_t *plan, const periods_t *periods,
                 bson_t *report);
/* One line, for the log. */
const char *plan_summary(scratch_t *scratch, const char *logical, const operation_t *op,
                         const plan_t *plan, const periods_t *periods);

#endif
