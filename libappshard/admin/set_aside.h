/* Drops a collection only if it is empty, beside writers.
 *
 * A write may come between a look and a drop. So the collection is first renamed aside, where no
 * writer reaches it: one that expects its UUID fails, and makes a new one. What a second look then
 * finds is put back. Until then no read sees it. */
#ifndef APPSHARD_ADMIN_SET_ASIDE_H
#define APPSHARD_ADMIN_SET_ASIDE_H

#include "catalog/destination.h"

/* A failure may leave the collection aside. */
MUST_CHECK status_t set_aside_drop_if_empty(call_t *call, const destination_t *collection,
                                            bool *was_empty);

/* Puts back and drops whatever is aside, but what catalog/unknown.h has found only if
 * `takes_unknown`. A document whose id or unique key has been taken meanwhile stays there, and the
 * result is then APPSHARD_ERROR_LAYOUT. */
MUST_CHECK status_t set_aside_finish_all(call_t *call, bool takes_unknown);

#endif
