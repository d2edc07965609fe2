/* What a process knows of physical collections that have all their indexes.
 *
 * It knows those that it has provisioned itself, and those that a digest in the record vouches for.
 * A job or a DDL command that has provisioned one period of a table stores a digest of the
 * collections' names, UUIDs and definition. A process that lists the period and gets the same
 * digest is looking at those very collections, and wants no other index of them. One that was
 * dropped and made again has another UUID. */
#ifndef APPSHARD_CATALOG_PROVISIONED_H
#define APPSHARD_CATALOG_PROVISIONED_H

#include "catalog/destination.h"

/* Gives each destination its remembered UUID, and returns those that have none. */
destination_refs_t provisioned_recall(call_t *call, const destination_refs_t *all);
/* The destinations have their UUIDs from the server. Returns those that memory does not confirm. */
destination_refs_t provisioned_compare(call_t *call, const destination_refs_t *all);
/* Remembers those that exist. A write to a remembered collection checks nothing more, so this
 * leaves out any whose period the record lacks. */
void provisioned_remember(call_t *call, const destination_refs_t *destinations);

/* Takes destinations of one table and period, in the order of partitions_of_period(). Those without
 * a UUID do not count. `building` is as in conform_t. */
int64_t provisioned_digest(call_t *call, const destination_refs_t *period, const bson_t *building);

/* Remembers each whole period of the destinations that has its digest in the record. A process
 * lists a period only once for this. */
MUST_CHECK status_t provisioned_read_digests(call_t *call, const destination_refs_t *wanted);

#endif
