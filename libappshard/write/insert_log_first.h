/* Stores a batch without a transaction around its rows: an intent, then the log, then the rows. */
#ifndef APPSHARD_WRITE_INSERT_LOG_FIRST_H
#define APPSHARD_WRITE_INSERT_LOG_FIRST_H

#include "plan/write_plan.h"
#include "write/insert_batch.h"

/* The batch must be routed. This gives each entry its receipt, after a failure too. Without query
 * tables it writes only the log. */
MUST_CHECK status_t insert_log_first(call_t *call, insert_batch_t *batch, const write_plan_t *plan);

#endif
