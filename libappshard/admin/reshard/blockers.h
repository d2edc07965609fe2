/* Gathers all that stands in the way of a migration, so that one dry run names all of it. */
#ifndef APPSHARD_ADMIN_RESHARD_BLOCKERS_H
#define APPSHARD_ADMIN_RESHARD_BLOCKERS_H

#include "admin/job.h"

/* It starts with its call, and is otherwise zeroed. */
typedef struct {
    call_t *call;
    VEC(status_t) refusals;
} blockers_t;

/* Keeps a check's refusal, and returns only a failure of another kind. */
MUST_CHECK status_t blockers_note(blockers_t *blockers, status_t checked);
/* Reports all as `blockers`, and fails with the first, if there is one. */
MUST_CHECK status_t blockers_conclude(const blockers_t *blockers, const job_t *job);

#endif
