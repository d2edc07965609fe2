/* The layout record of a logical collection, as this process last read it. */
#ifndef APPSHARD_EXEC_CATALOG_H
#define APPSHARD_EXEC_CATALOG_H

#include "exec/call.h"
#include "layout/period.h"
#include "plan/plan.h"

/* Immutable and shared: a newer record is a new catalog. */
typedef struct catalog {
    size_t references;
    scratch_t scratch;
    deployment_t deployment;
    bool has_bulk_write;  /* the command of MongoDB 8.0 */
    const bson_t *record; /* NULL: nothing is stored yet, and the layout is the configured one */
    layout_t layout;
    const bson_t *indexes; /* the caller's, for every collection of the log; an array */
    const bson_t *options; /* those of `create` */
    periods_t periods[PERIOD_DAY + 1];
} catalog_t;

void catalog_release(catalog_t *catalog);

/* Gives the call a catalog, without I/O once the record is known. Fails where the stored layout
 * is not the configured one, or the collection holds documents from before any layout. */
bool catalog_open(call_t *call);
bool catalog_refresh(call_t *call);
/* The same for the drop or rename that left the record busy, and is to finish its job. */
bool catalog_refresh_even_if(call_t *call, const char *state);
/* Reads the record, and writes it first if there is none. */
bool catalog_register(call_t *call);
/* Applies an update to the record, and reads it back. */
bool catalog_update(call_t *call, const bson_t *update);
bool catalog_remove(call_t *call);

/* After an empty answer: checks, now and then, that no other layout has replaced this one. */
bool catalog_confirm(call_t *call);
/* Fails if the collection was dropped since the call read its record. */
bool catalog_check_not_dropped(call_t *call);
/* Whether no collection made under `earlier` lacks anything that `later` asks for. */
bool catalog_same_revision(const catalog_t *earlier, const catalog_t *later);

subject_t catalog_subject(const call_t *call);
const periods_t *catalog_periods(const call_t *call, const table_t *table);

#endif
