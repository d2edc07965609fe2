/* How a call gets across the switch of a reshard, without a round trip while there is none.
 *
 * The guarantee: no answer comes from a collection that a switch has taken out of use.
 *
 * A switch marks the record, and then renames each old collection and puts a failing view, the
 * fence, in its place. A call that meets a fence fails, reads the record, waits for the mark to
 * go, and starts again. Between the rename and the view the collection is absent, and looks empty.
 * So whatever may have read an absent collection calls catalog_confirm() afterwards. That needs
 * the record only if it was not read within the lease, because a reshard is in the record for
 * longer than the lease before it switches. */
#ifndef APPSHARD_CATALOG_RESTART_H
#define APPSHARD_CATALOG_RESTART_H

#include "catalog/catalog.h"

/* Whether a write failed because its collection was dropped, renamed or fenced. */
bool code_is_of_lost_collection(int64_t code);

/* After a failure: whether it came of a switch, since the call planned under that catalog (which
 * may be NULL). Then the failure is gone, the call has the new catalog, and the failed step can be
 * tried again. In the caller's transaction the failure becomes a transient one instead. */
bool switchover_retry(call_t *call, const catalog_t *planned);

/* The same for a read, which may also be tried again after a purge has dropped its collection. */
bool switchover_retry_read(call_t *call);

#endif
