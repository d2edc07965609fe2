/* What each kind of call may do while another operation is at work on the record. */
#ifndef APPSHARD_CATALOG_ACCESS_H
#define APPSHARD_CATALOG_ACCESS_H

#include "catalog/record.h"
#include "server/call.h"

/* Returns the lock that a call of this kind must wait for, or LOCK_NONE. */
record_lock_t access_blocking_lock(call_kind_t kind, const record_t *record);

/* Whether such a call changes the layout itself. It then accepts a record that shard.ini does not
 * describe, and does not restart when the layout changes. */
bool access_changes_layout(call_kind_t kind);

#endif
