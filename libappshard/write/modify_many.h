/* An update or a delete of many documents that must be found first. */
#ifndef APPSHARD_WRITE_MODIFY_MANY_H
#define APPSHARD_WRITE_MODIFY_MANY_H

#include "write/guarded_update.h"

/* Sets `found_any` if the search has any match. It adds what it did to the result, after a failure
 * too. */
MUST_CHECK status_t modify_many(call_t *call, const modification_t *modification, bool *found_any,
                                statement_result_t *result);
/* The same for WRITE_GUARDED_IN_SNAPSHOT. */
MUST_CHECK status_t modify_many_in_snapshot(call_t *call, const modification_t *modification,
                                            bool *found_any, statement_result_t *result);

#endif
