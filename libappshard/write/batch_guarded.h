/* A batch of statements that each change one document, which must be found first. */
#ifndef APPSHARD_WRITE_BATCH_GUARDED_H
#define APPSHARD_WRITE_BATCH_GUARDED_H

#include "write/batch_plan.h"

/* Applies the first few statements in one transaction, or none. It leaves a statement that the
 * server would reject, and all after it. */
MUST_CHECK status_t batch_run_guarded(call_t *call, const batch_plan_t *batch,
                                      write_result_t *result);

#endif
