/* A group is some neighbouring statements of a bulk that run in one unit, and end as they would one
 * by one. They are all updates or all deletes, and have one strategy. */
#ifndef APPSHARD_WRITE_GROUP_H
#define APPSHARD_WRITE_GROUP_H

#include "write/change.h"

typedef struct {
    const modification_t *statements;
    size_t count;
    bool ordered;
} group_t;

/* Returns as many of the first `most` statements as can form a group. It does no I/O. */
group_t group_take(call_t *call, const modification_t *statements, size_t most, bool ordered);

/* Makes one change for each of the first few statements, and runs them. If fewer than two are
 * certain, it runs none. */
MUST_CHECK status_t group_run(call_t *call, const write_loop_t *loop, const group_t *group,
                              changes_t *changes);

#endif
