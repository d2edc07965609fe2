/* A batch of statements that each go as they are to one collection of the log. */
#ifndef APPSHARD_WRITE_BATCH_DIRECT_H
#define APPSHARD_WRITE_BATCH_DIRECT_H

#include "write/batch_plan.h"

/* A statement that the server rejects is done, and has its write error in the result. */
MUST_CHECK status_t batch_run_direct(call_t *call, const batch_plan_t *batch,
                                     write_result_t *result);

#endif
