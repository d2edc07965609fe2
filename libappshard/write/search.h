/* Finds the documents that a modification is to change. */
#ifndef APPSHARD_WRITE_SEARCH_H
#define APPSHARD_WRITE_SEARCH_H

#include "read/stream.h"
#include "write/guarded_update.h"

/* Opens a stream of the matches, as guarded_update_found() takes them. Each names its collection in
 * SOURCE_FIELD. */
MUST_CHECK status_t search_open(call_t *call, const modification_t *modification,
                                stream_t **stream);
/* Gives one such match, or NULL, from a query table alone. A row that is behind the log gives a
 * document whose precondition then fails. */
MUST_CHECK status_t search_by_row(call_t *call, const modification_t *modification,
                                  const bson_t **doc);
MUST_CHECK status_t search_any_match(call_t *call, const modification_t *modification,
                                     bool *has_match);
/* Sets `collection` to the one of the log that has a document with this id, or to NULL. */
MUST_CHECK status_t search_id(call_t *call, const bson_value_t *id, const char **collection);

/* Refuses the modification if it would leave one of these matches, which lie in one collection,
 * without a partition. */
MUST_CHECK status_t search_check_matches(call_t *call, const modification_t *modification,
                                         const docs_t *found);

/* Turns the failure of a read that serves the modification into the failure that the statement
 * itself would have met on a plain collection. It passes STATUS_OK through. */
MUST_CHECK status_t search_blame_statement(call_t *call, const modification_t *modification,
                                           status_t status);

/* Has the server parse the statement as it was written, without running it. */
MUST_CHECK status_t search_validate_statement(call_t *call, const modification_t *modification);

/* Returns the failure for a document that other writers changed first until the call's deadline. */
RETURNS_FAILURE status_t search_conflict_timeout(call_t *call);

#endif
