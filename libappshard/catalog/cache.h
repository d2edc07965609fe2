/* Gives a call its catalog: the one that the process has cached, or one that is read anew. */
#ifndef APPSHARD_CATALOG_CACHE_H
#define APPSHARD_CATALOG_CACHE_H

#include "catalog/catalog.h"
#include "catalog/decode.h"
#include "catalog/last_switch.h"
#include "catalog/preflight.h"
#include "catalog/router.h"

/* The lease: for this long after it has read a record, a process works under it without asking
 * again. A record that shows a switch to be near gives none. See catalog/restart.h. */
enum {
    CATALOG_LEASE_SECONDS = 2,
    /* Whoever must outlast every lease waits this long, which leaves a margin. */
    CATALOG_LEASE_END_MILLISECONDS = CATALOG_LEASE_SECONDS * 1000 + 500
};

/* Returns the moment at which the lease of the call's record ends. */
int64_t catalog_lease_end(const call_t *call);

/* Gives the call a catalog if it has none, without I/O where the record was read lately. It fails
 * where buckets hold documents from before
 * any layout. */
MUST_CHECK status_t catalog_open(call_t *call);

/* Reads the record, waiting while another operation has locked it, and replaces the call's catalog.
 * If a switch has happened since the call's last catalog, the call gets the new one and the result
 * is FAILURE_LAYOUT_CHANGED. */
MUST_CHECK status_t catalog_refresh(call_t *call);
/* The same. Where no record exists, `schema` is what the first record must carry on. */
MUST_CHECK status_t catalog_refresh_with_schema(call_t *call, schema_t *schema);
/* The same for a call that starts again, and so accepts a switch. After a failure the call still
 * has a catalog if it had one. */
MUST_CHECK status_t catalog_reopen(call_t *call);

/* Reads the record into the call's arena, whatever locks it. The call's catalog stays as it is. */
MUST_CHECK status_t catalog_read_record(call_t *call, record_t *record);
/* Makes the call's catalog from a stored record, or from NULL for none, which the server gave in
 * answer to a command sent at `asked_at`. It fails as catalog_refresh() does. */
MUST_CHECK status_t catalog_install(call_t *call, const bson_t *stored, int64_t asked_at);

/* Another logical collection that a stage of a pipeline reads, and the catalog that it was planned
 * under. */
typedef struct {
    const char *name;
    const catalog_t *catalog;
} join_t;

typedef VEC(join_t) joins_t;

/* Adds the collection of a nested call, and keeps its catalog for as long as the outer call. */
void joins_add(joins_t *joins, const call_t *nested);

/* The failure after which a call starts again under the new layout. */
RETURNS_FAILURE status_t catalog_layout_changed(call_t *call);

/* The one check of the layout, which every read and every write makes. It fails with
 * FAILURE_LAYOUT_CHANGED if the layout of the call's collection, or of a joined one, is no longer
 * the one that it was planned under. It reads a record only where it has no lease. `joins` may be
 * NULL. `has_match` says that the collection is known not to be empty. */
MUST_CHECK status_t catalog_confirm(call_t *call, const joins_t *joins, bool has_match);

#endif
