/* How a call gets across the switch of a reshard, at no cost while there is none.
 *
 * The guarantee: no answer comes from a collection that a switch has taken out of use.
 *
 * Every read confirms its layout with catalog_confirm(), and every write in write/unit.h. Within
 * the lease that costs nothing, because the record shows a switch to be near for longer than the
 * lease before it happens. From then on each check reads the record, and waits for its lock.
 *
 * The switch renames each old collection, and puts a fence in its place: a view that fails every
 * read and write. A call that was held up since its check meets that, reads the record, and starts
 * again under the new layout.
 *
 * A secondary or a snapshot may not have the new tables yet. read/source.h deals with that. */
#ifndef APPSHARD_CATALOG_RESTART_H
#define APPSHARD_CATALOG_RESTART_H

#include "catalog/cache.h"
#include "server/retry.h"

/* The usual way to use this file, for a step that is safe to repeat:
 *
 *     retry_t retry = {0};
 *     for (;;) {
 *         const catalog_t *planned = call->catalog;
 *         const status_t status = step(call);
 *         if (!status) {
 *             return STATUS_OK;
 *         }
 *         TRY(restart_after(call, &retry, status, planned));
 *     }
 *
 * STATUS_OK means that a switch or an arbiter caused the failure, and the call has a new catalog.
 * Any other result is the failure to report. `planned` is the catalog that the step began with, or
 * NULL. */
MUST_CHECK status_t restart_after(call_t *call, retry_t *retry, status_t failure,
                                  const catalog_t *planned);

/* The first half of the above: whether a switch caused the failure. It may read the record of the
 * call's collection and of the joined ones. `planned` and `joins` may be NULL. */
bool restart_is_due(call_t *call, status_t failure, const catalog_t *planned, const joins_t *joins);

/* The second half. The caller's own transaction cannot restart, so there the result is a failure
 * with the label that makes the caller run its transaction again. */
MUST_CHECK status_t restart_call(call_t *call, retry_t *retry, status_t failure);

#endif
