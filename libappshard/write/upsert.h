/* Finishes a modification whose search has found nothing. */
#ifndef APPSHARD_WRITE_UPSERT_H
#define APPSHARD_WRITE_UPSERT_H

#include "write/guarded_update.h"

/* Upserts if the operation asks for that, and otherwise has the server validate the statement.
 *
 * Where the write plan says so, it first makes sure that nothing matches. If something does, it
 * writes nothing and sets `has_match`, and the caller must search again. */
MUST_CHECK status_t upsert_or_validate(call_t *call, const modification_t *modification,
                                       bool *has_match, statement_result_t *result);

#endif
