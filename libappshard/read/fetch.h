/* The ids of a fetch, and the check that they were still complete when the log was read.
 *
 * Between the two steps another writer may add a match and take another away. The log then shows
 * neither, though there was no moment without one. An answer stands in any of these cases:
 *
 * - The query table had no id, or the log matched every id. The answer was true at the first step.
 * - The read takes any matches up to a limit, and got that many. It was true at the second step.
 * - The query table, read once more, has no new id. It was true at the second step.
 * - The read is in a transaction, whose steps share one snapshot.
 *
 * Otherwise the log is read again with the newer ids.
 *
 * Where the rows decide the filter and the order, the id query also has the find's sort, skip and
 * limit, which are its window. That answer stands only if the log matched every id. Otherwise the
 * fetch starts again without the window. */
#ifndef APPSHARD_READ_FETCH_H
#define APPSHARD_READ_FETCH_H

#include "read/route.h"

enum { MAX_FETCHED_IDS = 100000 };

typedef struct fetch {
    operation_t op;
    read_plan_t plan;
    bool has_window;
    list_t ids;         /* What the last id query gave. */
    strings_t names;    /* The collections of the log that hold those ids. */
    uint32_t log_reads; /* How many reads of the log the query table has put in doubt. */
    bool has_lost_ids;  /* One of those checks found that an id had gone or moved. */
} fetch_t;

/* Returns the find on the query table with which a fetch starts. */
operation_t fetch_id_query(call_t *call, const operation_t *op, const read_plan_t *plan);

/* Runs the id query, and gives the log's collections with a filter on those ids. */
MUST_CHECK status_t fetch_start(call_t *call, const operation_t *op, const read_plan_t *plan,
                                collection_set_t *collections);

/* Checks an answer from a set that has a `fetch`. The answer shows that at least `matches`
 * documents matched. If it does not stand, this sets `is_stale` and replaces the set. */
MUST_CHECK status_t fetch_recheck(call_t *call, int64_t matches, collection_set_t *collections,
                                  bool *is_stale);

/* Returns how many matches the first results of a find or a pipeline are known to stand for. */
int64_t fetch_matches_in(arena_t *arena, const operation_t *op, const docs_t *results);

#endif
