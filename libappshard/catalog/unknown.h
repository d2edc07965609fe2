/* Finds the collections that hold documents under a period which the record does not know.
 *
 * The guarantee: such documents do not join the log unless an operator asks for it.
 *
 * The library records a period before it writes there. So they were left by the restore of an
 * earlier record, or written around the library. Whoever is about to record their period renames
 * them aside first. A look that has found documents reads the record again, since another writer
 * may have been quicker. */
#ifndef APPSHARD_CATALOG_UNKNOWN_H
#define APPSHARD_CATALOG_UNKNOWN_H

#include "catalog/destination.h"
#include "layout/period.h"
#include "plan/collection_set.h"

/* Appends those among a table's existing collections, with their UUIDs. */
MUST_CHECK status_t unknown_among(call_t *call, const collection_set_t *existing,
                                  destination_refs_t *unknown);
/* Appends those of the call's layout. */
MUST_CHECK status_t unknown_list(call_t *call, destination_refs_t *unknown);

/* Renames those of the given periods aside, or with NULL all of them. It is refused if one belongs
 * to another client; see catalog/ownership.h. */
MUST_CHECK status_t unknown_set_aside(call_t *call, period_unit_t unit, const periods_t *periods);

#endif
