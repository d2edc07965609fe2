/* Finds the documents that a modification is to change. Each match has the document's partition
 * keys, its guard in GUARD_FIELD, and for a write of many its footprint in SIZE_FIELD. */
#ifndef APPSHARD_WRITE_SEARCH_H
#define APPSHARD_WRITE_SEARCH_H

#include "read/by_id.h"
#include "read/stream.h"
#include "write/planning.h"

#define SIZE_FIELD "_appshard_size"

/* Opens a stream of the matches that also meet the condition, which may be NULL. Each names its
 * collection in SOURCE_FIELD. */
MUST_CHECK status_t search_open(call_t *call, const modification_t *modification,
                                const bson_t *condition, stream_t **stream);
/* Gives one match, without `doc` if there is none. With `by_row` it reads only a query table. A row
 * that is behind the log then gives a document whose guard fails. */
MUST_CHECK status_t search_one(call_t *call, const modification_t *modification, bool by_row,
                               id_lookup_t *match);
/* Reads those of some listed documents that still match, wherever they lie now. */
MUST_CHECK status_t search_listed(call_t *call, const modification_t *modification,
                                  const id_lookups_t *listed);
/* Fails with FAILURE_OVERTAKEN if anything matches. */
MUST_CHECK status_t search_confirm_miss(call_t *call, const modification_t *modification);

/* Gives the condition for the next slice of the log: the documents after the id `after`, up to the
 * one that lies so many further on. `after` has no type for the first slice, and is set to the
 * slice's end, which has no type for the last. */
MUST_CHECK status_t search_next_slice(call_t *call, const modification_t *modification,
                                      size_t documents, bson_value_t *after,
                                      const bson_t **condition);

/* Turns the failure of a read that serves the modification into the failure that the statement
 * itself would have met on a plain collection. It passes STATUS_OK through, and must not be called
 * in a transaction of the library's own. */
MUST_CHECK status_t search_blame_statement(call_t *call, const modification_t *modification,
                                           status_t status);
/* Has the server parse the statement as it was written, without running it. */
MUST_CHECK status_t search_validate_statement(call_t *call, const modification_t *modification);

#endif
