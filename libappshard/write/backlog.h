/* The dirty documents whose rows this process could not write. Its next write on the collection
 * takes them up again. The backlog is in memory, and is lost when the process ends. */
#ifndef APPSHARD_WRITE_BACKLOG_H
#define APPSHARD_WRITE_BACKLOG_H

#include "server/status.h"
#include "write/dirty_doc.h"

/* Copies the documents into the backlog, as far as they fit. */
void backlog_add(call_t *call, const dirty_docs_t *dirty);

/* Adds the documents, and returns APPSHARD_ERROR_BEHIND with `cause` in its message. That failure
 * is FAILURE_UNREACHABLE if the cause is. */
RETURNS_FAILURE status_t backlog_add_after_failure(call_t *call, const dirty_docs_t *dirty,
                                                   status_t cause);

/* Empties the backlog into the call's arena. */
dirty_docs_t backlog_take(call_t *call);

#endif
