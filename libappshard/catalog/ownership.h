/* Tells the layout's collections from others that only have their names.
 *
 * The library refuses to write to such a name, but another client can. A collection is the layout's
 * if most of its first documents lie where the layout puts them, or if it has one of the layout's
 * own indexes. Any other is a stranger, and the calls that would read, change or drop it fail. */
#ifndef APPSHARD_CATALOG_OWNERSHIP_H
#define APPSHARD_CATALOG_OWNERSHIP_H

#include "catalog/destination.h"
#include "plan/collection_set.h"

/* Each of these fails with a refusal that names the first stranger. A process samples a collection
 * once, and never one that it has provisioned. */

/* Checks the destinations that have a UUID. */
MUST_CHECK status_t ownership_check_destinations(call_t *call,
                                                 const destination_refs_t *destinations);
/* Checks the collections that a call is about to read, which need not exist. */
MUST_CHECK status_t ownership_check_set(call_t *call, const collection_set_t *collections);
/* Checks every collection of the call's layout, and of the layouts that it has replaced. */
MUST_CHECK status_t ownership_check_all(call_t *call);

#endif
