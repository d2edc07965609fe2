/* Gives a call its catalog: the one that the process has cached, or one that is read anew. */
#ifndef APPSHARD_CATALOG_CACHE_H
#define APPSHARD_CATALOG_CACHE_H

#include "catalog/catalog.h"
#include "catalog/decode.h"
#include "catalog/last_switch.h"
#include "catalog/preflight.h"
#include "catalog/router.h"

/* For this long after it has read a record, a process may trust that no reshard has switched the
 * layout. See catalog/restart.h. */
enum {
    CATALOG_LEASE_SECONDS = 2,
    /* Whoever must outlast every lease waits this long, which leaves a margin. */
    CATALOG_LEASE_END_MILLISECONDS = CATALOG_LEASE_SECONDS * 1000 + 500
};

/* Returns for how long after reading a record a process may plan calls under it. */
int64_t catalog_trust_seconds(bool is_plain);
/* Returns the moment at which that time ends for the call's record. */
int64_t catalog_trusted_until(const call_t *call);
bool catalog_is_trusted(const call_t *call);

/* Gives the call a catalog if it has none, without I/O where the record was read lately. It fails
 * where the stored layout is not the configured one, and where buckets hold documents from before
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

/* The server reads an absent collection as an empty one. So after an answer that may have come from
 * one, this fails with FAILURE_LAYOUT_CHANGED if the layout is no longer the call's. It reads the
 * record only once the lease has run out, during a reshard, or for a plain collection without one.
 */
MUST_CHECK status_t catalog_confirm(call_t *call);
/* The same for the call's collection and each joined one. `joins` may be NULL. */
MUST_CHECK status_t catalog_confirm_all(call_t *call, const joins_t *joins);

/* Reads the record, and fails if the collection was dropped, renamed or resharded since the call
 * got its catalog. */
MUST_CHECK status_t catalog_check_not_dropped(call_t *call);

#endif
