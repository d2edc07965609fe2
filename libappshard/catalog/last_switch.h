/* Tells whether a read may see a moment before the last switch of the call's catalog, as a snapshot
 * or a secondary can. The new tables were half built then. */
#ifndef APPSHARD_CATALOG_LAST_SWITCH_H
#define APPSHARD_CATALOG_LAST_SWITCH_H

#include "catalog/catalog.h"

/* Whether a snapshot from before the catalog's last switch may still be in use. */
bool catalog_switch_is_recent(call_t *call);
/* Asks whether the record shows that switch to the caller's own reads: in its session, on its
 * server, and under the read concern of `opts`, which may be NULL. */
MUST_CHECK status_t catalog_switch_is_visible(call_t *call, const bson_t *opts, bool *is_visible);
/* The catalog remembers, by address, the members of a replica set that have shown that switch. */
bool catalog_member_has_switch(const call_t *call, const char *address);
void catalog_note_member_has_switch(call_t *call, const char *address);

#endif
