/* Tells a writer what became of an upsert that may have landed within a switch.
 *
 * Between a collection's rename and its fence the name is free, and an upsert makes a new
 * collection there, without indexes or a validator. An expected UUID prevents that, but
 * findAndModify takes none, and neither do the driver's update calls.
 *
 * The switch inserts such a late document into the real collection, and stores a rejection if that
 * refuses it. It does both before it unlocks the record. So a writer that finds the record
 * unswitched after its upsert, or else finds no rejection once the lock is gone, has been kept. */
#ifndef APPSHARD_CATALOG_LATE_WRITE_H
#define APPSHARD_CATALOG_LATE_WRITE_H

#include "server/status.h"

/* Stores that the switch under way has not kept a late document with this id. */
MUST_CHECK status_t late_write_reject(call_t *call, const bson_value_t *id);

/* Fails unless the document that the call has just upserted is known to be kept. That failure never
 * restarts the call, and the call's catalog stays as it is. It reads the record only where
 * catalog_confirm() does. */
MUST_CHECK status_t late_write_confirm(call_t *call, const bson_value_t *id);

#endif
