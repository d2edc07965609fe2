/* A catalog is one reading of a collection's record, with the layout that follows from it.
 *
 * A catalog never changes, and threads share it: a newer record makes a new catalog. cache.h gives
 * a call its catalog. Nothing here does I/O. */
#ifndef APPSHARD_CATALOG_CATALOG_H
#define APPSHARD_CATALOG_CATALOG_H

#include "catalog/record.h"
#include "plan/footprint.h"
#include "plan/read_plan.h"
#include "plan/unique.h"
#include "server/capabilities.h"

typedef struct catalog {
    arena_t arena;
    capabilities_t server;
    record_t record;
    /* The stored layout. Without a record it is the configured one, or the plain one if the logical
     * name has documents already. */
    layout_t layout;
    layout_t next_layout; /* The layout that a reshard is building, if one is. */
    unique_indexes_t unique;
    footprint_t footprint;

    bool is_of_primary; /* The call that has read it would take no secondary's record. */
    _Atomic int64_t switch_is_recent_until; /* See catalog/last_switch.c. It is 0 until known. */

    /* global_lock() guards these three. */
    size_t references;
    int64_t checked_at; /* When the server was last asked for the record, and gave this one. */
    strings_t members;  /* The members of the replica set that have shown the last switch. */
} catalog_t;

/* Frees the catalog with its last reference. It takes NULL. */
void catalog_release(catalog_t *catalog);

/* Whether every collection that was in use under `earlier` is still in use under its name. */
bool catalog_same_places(const catalog_t *earlier, const catalog_t *later);
/* Whether a collection that was made under `earlier` has all that `later` asks for. */
bool catalog_same_revision(const catalog_t *earlier, const catalog_t *later);

/* ---- The call's own catalog, which it must have ---- */

const layout_t *catalog_layout(const call_t *call);
/* Returns the layout that the table belongs to, which differs for one that a reshard is building.
 */
const layout_t *catalog_layout_of(const call_t *call, const table_t *table);
const table_t *catalog_log(const call_t *call);
const record_t *catalog_record(const call_t *call);
deployment_t catalog_deployment(const call_t *call);
bool catalog_is_resharding(const call_t *call);
bool catalog_is_plain(const call_t *call);
/* Whether the library runs transactions of its own on the collection. */
bool catalog_uses_transactions(const call_t *call);
plan_input_t catalog_plan_input(const call_t *call);
const periods_t *catalog_periods(const call_t *call, const table_t *table);
/* This is always true of a table without periods. */
bool catalog_has_period(const call_t *call, const table_t *table, int32_t period);
/* Returns the name of a physical collection, in the call's arena. */
const char *catalog_partition_name(call_t *call, const table_t *table, partition_t partition);
/* Whether the name is that of one of the table's partitions. The call needs no catalog for this. */
bool catalog_table_has_name(const call_t *call, const table_t *table, const char *name);

#endif
