/* The last phase of a migration, which stops other calls and puts the new tables in use. */
#ifndef APPSHARD_ADMIN_RESHARD_SWITCH_H
#define APPSHARD_ADMIN_RESHARD_SWITCH_H

#include "admin/reshard/runner.h"

/* After a failure before its commit, it tries to put the old layout back in use. */
MUST_CHECK status_t switch_layout(runner_t *runner);

#endif
