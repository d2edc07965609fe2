/* Merges runs of documents that are each in order. The server compares them, because only it knows
 * its order for every type and collation. */
#ifndef APPSHARD_READ_SORTED_RUNS_H
#define APPSHARD_READ_SORTED_RUNS_H

#include "base/spool.h"
#include "server/status.h"

typedef struct sorted_runs sorted_runs_t;

/* `opts` are those of the find, with its sort and collation. The result borrows them, and lives in
 * the call's arena. */
sorted_runs_t *sorted_runs_new(call_t *call, const bson_t *opts);
/* Returns the spool of one more run. Each of its documents must have SORT_FIELDS_FIELD. */
spool_t *sorted_runs_add(sorted_runs_t *runs);
/* Sets `doc` to the next document of all runs, without SORT_FIELDS_FIELD, or to NULL at the end. It
 * lasts until the next step. */
MUST_CHECK status_t sorted_runs_next(sorted_runs_t *runs, const bson_t **doc);

#endif
