/* The record of one logical collection: its document in appshard_layouts, decoded.
 *
 * docs/storage.md describes the stored fields. Only this file reads them. record_update.c writes
 * them, periods.c the lists of periods, and admin/reshard/state.c those of a reshard. */
#ifndef APPSHARD_CATALOG_RECORD_H
#define APPSHARD_CATALOG_RECORD_H

#include "base/doc.h"
#include "layout/period.h"
#include "plan/schema.h"

/* The operation of many steps that other calls must wait for. It is stored as `busy`. */
typedef enum {
    LOCK_NONE,
    LOCK_DROP,
    LOCK_RENAME,
    LOCK_ADOPT,
    LOCK_RESHARD,
    LOCK_UNKNOWN, /* A later release holds the lock for an operation that this one lacks. */
} record_lock_t;

/* Whoever holds a lock, or runs a migration, raises a heartbeat every second. One that has not done
 * so for the second of these times is taken for dead. */
enum { RECORD_HEARTBEAT_SECONDS = 1, RECORD_SILENCE_SECONDS = 5 };

/* The phases of a migration, in their order. admin/reshard/state.c has the transitions. */
typedef enum {
    RESHARD_NONE,
    RESHARD_COPYING,   /* The new tables are being filled from the log. */
    RESHARD_VERIFYING, /* They are being compared with the log, and writers pass the gate. */
    RESHARD_SWITCHING, /* The record is locked, and the last changes are being applied. */
    RESHARD_HOLDING,   /* Without a change stream, writes wait for a last comparison. */
    RESHARD_SETTLING,  /* The new tables are complete, and the old ones are being retired. */
} reshard_phase_t;

/* How far the copying phase has come. */
typedef struct {
    const char *collection; /* NULL before the first batch. */
    const bson_t *last_id;  /* {_id} of the last document that was copied from it. */
    int64_t documents;
} copy_checkpoint_t;

typedef struct {
    reshard_phase_t phase;
    const bson_t *from; /* The encoded tables that the run started from; see layout/codec.h. */
    const bson_t *to;
    bool has_owner;        /* A process has claimed the run, and has not given it up. */
    bool owner_only_mends; /* It is a waiting call, which ends the switch and does no more. */
    int64_t heartbeat;     /* The owner raises it every second. */
    copy_checkpoint_t checkpoint;
    const bson_t *schema;   /* The record_schema() that the new tables were made with, or NULL. */
    bool found_rows;        /* An adoption found documents in the query tables when it began. */
    bool is_unsplit;        /* `to` is the plain layout. */
    bool goes_home;         /* The switch gives the new log the logical name. */
    bool is_freeing_name;   /* The owner may have sent the drop of a view; see reshard/fence.h. */
    const bson_t *settings; /* {view, own_indexes} of `to`, from the settling phase on. */
} reshard_state_t;

/* A zeroed record stands for the absence of one. */
typedef struct {
    const bson_t *stored; /* The document itself, or NULL. The other members point into it. */
    const char *logical;
    int64_t format;
    bool is_damaged;
    bson_oid_t epoch; /* It is new each time the collection is dropped and made again. */
    int64_t revision; /* It rises when a physical collection may lack an index or an option. */
    int64_t switches; /* It rises when a reshard locks the record, switches or is cancelled. */
    /* It rises when a writer finds no row, and at a switch. A large insert that sees it change
     * reads the log again; see write/rows.c. */
    int64_t misses;
    int64_t switched_at; /* The last switch, in milliseconds since 1970; 0 if there was none. */

    bool is_plain;        /* `tables` are the plain layout; see layout_plain(). */
    bool has_view;        /* See catalog/view.h. */
    const bson_t *tables; /* The encoded tables that are in use. */
    docs_t earlier;       /* The encoded tables of each layout that a reshard has replaced. */
    schema_t schema;      /* The program's, as the server spells them. */
    /* An array of {name, by}: each index of the schema that some createIndexes has yet to finish.
     */
    const bson_t *building;
    const bson_t *own_indexes; /* See layout/codec.h. Without it, shard.ini decides. */
    bool is_changing;          /* Some collection may lack the last change of those three. */
    /* Sorted, for each unit: the periods that are in use; those that a purge has taken out of use
     * and is yet to drop; and those that it has dropped, but that a late write may have made again.
     */
    periods_t periods[PERIOD_UNITS];
    periods_t leaving[PERIOD_UNITS];
    periods_t emptied[PERIOD_UNITS];
    bool is_left_to_next_purge; /* The purge that took the leaving periods out has ended. */
    bool places_on_shards;      /* See catalog/cluster_placement.h. */
    const bson_t *digests;      /* An array, or NULL if none is valid. See catalog/provisioned.h. */
    const bson_t *history;      /* The array of the steps of past reshards, or NULL. */

    record_lock_t lock;
    const char *lock_word;        /* The lock as it is stored, or NULL. */
    const bson_t *rename;         /* {from, to} of the rename that holds the lock, or NULL. */
    const bson_t *rename_options; /* {dropTarget, leaves_layout} of that rename, or NULL. */
    int64_t lock_beat;            /* The heartbeat of a drop or a rename. */
    reshard_state_t reshard;
} record_t;

/* `stored` may be NULL, and must outlive the result. */
record_t record_decode(arena_t *arena, const bson_t *stored);

/* The stored words. Neither LOCK_NONE, LOCK_UNKNOWN nor RESHARD_NONE has one. */
const char *record_lock_word(record_lock_t lock);
const char *reshard_phase_word(reshard_phase_t phase);
/* Returns the verb that goes on with the record's run: "adopt", "unsplit" or "reshard". */
const char *record_migration_word(const record_t *record);
/* Returns the path of the array of this unit, in one of the three lists of periods. */
const char *record_periods_path(arena_t *arena, const char *list, period_unit_t unit);

/* Returns the periods as such an array has them. */
const bson_t *record_period_labels(arena_t *arena, period_unit_t unit, const periods_t *periods);

bool record_exists(const record_t *record);
bool record_is_resharding(const record_t *record);
/* Whether a switch may come at any moment. */
bool record_is_near_switch(const record_t *record);
/* Returns a number that changes with each heartbeat of any operation. */
int64_t record_heartbeat(const record_t *record);
bool record_has_period(const record_t *record, period_unit_t unit, int32_t period);
bool record_has_leaving(const record_t *record);
bool record_is_leaving(const record_t *record, period_unit_t unit, int32_t period);
/* Whether the period is in any of the three lists, and so may hold documents. */
bool record_knows_period(const record_t *record, period_unit_t unit, int32_t period);
bool record_has_digest(const record_t *record, int64_t digest);
/* Returns {indexes, options}, without the indexes that are being built. */
const bson_t *record_schema(arena_t *arena, const record_t *record);

/* Whether both belong to one life of the collection, with no drop between them. */
bool record_same_epoch(const record_t *left, const record_t *right);
/* Whether they differ in nothing but the heartbeat and checkpoint of a reshard, and `misses`. */
bool record_differs_only_in_progress(arena_t *arena, const record_t *left, const record_t *right);

/* Filters that match the stored record for as long as it has this epoch, or this last switch. */
const bson_t *record_epoch_filter(arena_t *arena, const record_t *record);
const bson_t *record_switch_filter(arena_t *arena, const record_t *record);
/* This one matches for as long as the record is unlocked, and names the same collections. */
const bson_t *record_unchanged_filter(arena_t *arena, const record_t *record);

/* Matches the collection's record if it has a period that is not among the known ones. */
const bson_t *record_other_period_filter(arena_t *arena, const char *logical, period_unit_t unit,
                                         const periods_t *known);
/* Matches each record that a migration has changed, or whose layout is none of an array of encoded
 * ones and is not plain. */
const bson_t *record_unusual_filter(arena_t *arena, const bson_t *usual_tables);
/* Matches the other documents of a collection in appshard_layouts, such as its intents. */
const bson_t *record_companions_filter(arena_t *arena, const char *logical);

#endif
