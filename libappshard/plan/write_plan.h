/* A write plan says how one statement is carried out, and what keeps the log and the query tables
 * together meanwhile. Planning does no I/O. tests/data/write-plans.txt pins every case. */
#ifndef APPSHARD_PLAN_WRITE_PLAN_H
#define APPSHARD_PLAN_WRITE_PLAN_H

#include "plan/read_plan.h"

/* Who decides whether an insert is atomic. */
typedef enum {
    INSERTS_AS_CONFIGURED, /* A driver call goes by `atomic_inserts`. */
    INSERTS_LOG_FIRST,     /* The streaming writer, by default. */
    INSERTS_ATOMIC,        /* The streaming writer with its option `atomic`. */
} insert_mode_t;

/* All that a plan depends on beside the layout and the operation. */
typedef struct {
    bool on_cluster;
    bool has_transactions;
    bool in_callers_transaction;
    bool is_resharding;
    bool has_row_constraints; /* See plan/unique.h. */
    bool client_decrypts;     /* See catalog/encryption.h. */
    insert_mode_t insert_mode;
} write_setting_t;

typedef enum {
    /* Documents go to the log, and their rows to the query tables. */
    WRITE_INSERT,
    /* The statement goes as it is to each collection of the log in which it can match. */
    WRITE_DIRECT,
    /* The documents are found first, and a guarded update then changes them. */
    WRITE_GUARDED,
    /* The same with the search and all updates in one transaction, so that no document can move
     * between them. If that is too large or meets a write error, WRITE_GUARDED takes over. */
    WRITE_GUARDED_IN_SNAPSHOT,
    /* Nothing is written, because only a transaction could keep a row constraint, or take the write
     * back if its values are read back decrypted. */
    WRITE_REFUSED,
} write_strategy_t;

typedef enum {
    ATOMICITY_LOG_ONLY, /* No row changes, so nothing has to be kept together. */
    ATOMICITY_OWN_TRANSACTION,
    ATOMICITY_CALLERS_TRANSACTION,
    ATOMICITY_LOG_FIRST, /* An intent is stored, then the log is written, and then the rows. */
} write_atomicity_t;

/* What happens when the statement matches nothing. */
typedef enum {
    UPSERT_NONE,
    UPSERT_DIRECT,  /* The statement is sent again as it is, and the server inserts. */
    UPSERT_GUARDED, /* write/upsert.c predicts the document's collection, and inserts it there. */
} upsert_strategy_t;

typedef struct {
    write_strategy_t strategy;
    write_atomicity_t atomicity;

    /* ---- For an insert ---- */
    /* The rows are not in a transaction, but a batch for several log collections is. */
    bool log_in_transaction;
    /* A query table rejects duplicates that the log's collections cannot see. */
    bool rows_enforce_uniqueness;
    /* The insert goes log first, which a new row constraint would forbid. So it needs a record that
     * is younger than the lease, which the maker of such a constraint waits out. */
    bool needs_lease;

    /* ---- For any other statement ---- */
    bool changes_partition_key; /* It may change the partition key of some table. */
    bool may_move;              /* It may change the log's partition key. */
    bool changes_rows;          /* It may change or remove rows of a query table. */
    bool one_by_one;            /* Each match of a write of many gets a command of its own. */
    /* A search that finds nothing may have raced with a move, and is repeated in a snapshot. */
    bool confirms_miss;
    bool is_found_by_row; /* A row alone tells the match and its guard, so the log is not read. */
    bool joins_batches;   /* It may share its commands with its neighbours in a bulk. */

    upsert_strategy_t upsert;
    write_atomicity_t upsert_atomicity;
    partition_t partition; /* For UPSERT_DIRECT and a direct batch, the one partition of the log. */
    /* The upsert may bring an `_id` that another collection of the log has already. */
    bool checks_id;
    /* Upserts with the same equalities take turns, and each searches again when its turn comes. */
    bool locks_filter;
} write_plan_t;

write_plan_t write_plan_for_insert(arena_t *arena, const layout_t *layout,
                                   const write_setting_t *setting);
/* Plans an update, a delete or a find-and-modify. `search` is the read plan of the operation. */
write_plan_t write_plan_for_modification(arena_t *arena, const layout_t *layout,
                                         const write_setting_t *setting, const operation_t *op,
                                         const read_plan_t *search);

/* Appends `write`, as docs/command.md gives it for `explain`. */
void write_plan_report(arena_t *arena, const write_plan_t *plan, bson_t *report);

#endif
