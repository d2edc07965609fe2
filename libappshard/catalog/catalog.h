/* The layout record of a logical collection, as this process last read it. */
#ifndef APPSHARD_CATALOG_CATALOG_H
#define APPSHARD_CATALOG_CATALOG_H

#include "layout/period.h"
#include "plan/read_plan.h"
#include "server/call.h"

/* Immutable and shared: a newer record is a new catalog. */
typedef struct catalog {
    size_t references;
    arena_t arena;
    deployment_t deployment;
    bool is_8_or_later;
    const bson_t *record; /* NULL: nothing is stored yet, and the layout is the configured one */
    layout_t layout;
    bool fits_config; /* only a reshard takes up a record that does not */
    bool resharding;
    bool unsettled;        /* a job has marked the record, so each call reads it again */
    int64_t checked_at;    /* when the record was last asked for; lock_shared() guards it */
    const bson_t *indexes; /* the caller's, for every collection of the log; an array */
    const bson_t *options; /* those of `create` */
    periods_t periods[PERIOD_DAY + 1];
} catalog_t;

struct existing_schema;

void catalog_release(catalog_t *catalog);

/* Gives the call a catalog, without I/O if the record was read lately. Fails where the stored
 * layout is not the configured one, or the collection holds documents from before any layout. */
bool catalog_open(call_t *call);
bool catalog_refresh(call_t *call);
/* Reads the record, and writes it first if there is none. */
bool catalog_register(call_t *call);
/* Applies an update to the record, and reads it back. */
bool catalog_update(call_t *call, const bson_t *update);
/* The same if the record matches the condition. Fails with `refusal` where it does not. */
bool catalog_update_if(call_t *call, const bson_t *condition, const bson_t *update,
                       const char *refusal);
/* Writes a record with these fields in place of the usual ones. False if there is one. */
bool catalog_insert(call_t *call, const struct existing_schema *existing_schema,
                    const bson_t *fields);
/* Reads the record, whatever state it is in, without taking it up. NULL if there is none. */
bool catalog_read_record(call_t *call, const bson_t **record);
/* Takes up a record, or the absence of one, that was read just now. */
bool catalog_take_up(call_t *call, const bson_t *record);
bool catalog_remove(call_t *call);

/* How long a process may go by a record before it doubts an answer; see switchover.h. */
enum { CATALOG_LEASE_SECONDS = 2 };

/* After an answer that may come of an absent collection: fails if the layout is no longer this
 * one. It reads the record once the lease has run out, and always during a reshard. */
bool catalog_confirm(call_t *call);
/* Keeps an inner call's catalog, for catalog_confirm() on the outer one. */
void catalog_join(call_t *outer, const call_t *inner);
/* Whether every collection that was in use under `earlier` has stayed in place. */
bool catalog_same_places(const catalog_t *earlier, const catalog_t *later);
/* Fails if the collection was dropped since the call read its record. */
bool catalog_check_not_dropped(call_t *call);
/* Whether no collection made under `earlier` lacks anything that `later` asks for. */
bool catalog_same_revision(const catalog_t *earlier, const catalog_t *later);

plan_input_t catalog_plan_input(const call_t *call);
const periods_t *catalog_periods(const call_t *call, const table_t *table);

/* Always true of a table without periods. */
bool catalog_has_period(const call_t *call, const table_t *table, int32_t period);

#endif
