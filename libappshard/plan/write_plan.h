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
    bool is_collated;         /* The collection has a default collation. */
    bool has_row_constraints; /* See plan/unique.h. */
    bool has_log_constraints; /* The log's own collections enforce a unique index. */
    bool client_decrypts;     /* See catalog/encryption.h. */
} write_setting_t;

typedef enum {
    ATOMICITY_LOG_ONLY, /* No row changes, so nothing has to be kept together. */
    ATOMICITY_OWN_TRANSACTION,
    ATOMICITY_CALLERS_TRANSACTION,
    ATOMICITY_LOG_FIRST, /* An intent is stored, then the log is written, and then the rows. */
} write_atomicity_t;

/* ---- Inserts ---- */

typedef struct {
    /* Only a transaction could keep a row constraint, or take the write back if its values are read
     * back decrypted, and there is none. */
    bool is_refused;
    write_atomicity_t atomicity;
    /* The rows are not in a transaction, but a batch for several collections of the log is. */
    bool log_in_transaction;
    /* A query table rejects duplicates that the log's collections cannot see. */
    bool rows_enforce_uniqueness;
    bool has_id_table; /* No two documents may share an id, in whichever buckets they lie. */
    /* No index sees these duplicates, so such ids are looked up; see write/rejections.h. */
    bool checks_other_periods;
    bool checks_text_ids;
} insert_plan_t;

insert_plan_t plan_insert(arena_t *arena, const layout_t *layout, const write_setting_t *setting,
                          insert_mode_t mode);

/* ---- Updates, deletes and find-and-modify ---- */

typedef enum {
    /* The statement goes as it is to each collection of the log in which it can match. */
    WRITE_DIRECT,
    /* The documents are found first, and a guarded statement then changes them. */
    WRITE_GUARDED,
    WRITE_REFUSED, /* As for an insert. */
} write_strategy_t;

/* What happens when the statement matches nothing. */
typedef enum {
    UPSERT_NONE,
    UPSERT_DIRECT,  /* The statement is sent again as it is, and the server inserts. */
    UPSERT_GUARDED, /* The document's collection is predicted, and the statement is sent there. */
} upsert_strategy_t;

typedef struct {
    upsert_strategy_t strategy;
    write_atomicity_t atomicity;
    /* The upsert may bring an `_id` that another collection of the log has already. */
    bool checks_id;
    /* Upserts with the same equalities take turns, and each searches again when its turn comes. */
    bool locks_filter;
} upsert_plan_t;

/* A set of a layout's tables, with one bit for each position. */
typedef uint32_t table_set_t;

/* What a statement may do to a document that it matches. */
typedef struct {
    bool changes_partition_key; /* It may change the partition key of some table. */
    bool may_move;              /* It may change the log's partition key. */
    table_set_t changed_tables; /* It may change or remove the rows of these query tables. */
} write_effects_t;

typedef struct {
    write_strategy_t strategy;
    write_atomicity_t atomicity;
    write_effects_t effects;
    upsert_plan_t upsert;
    partition_t partition; /* For UPSERT_DIRECT and a direct group, the one partition of the log. */
    bool one_by_one;       /* Each match of a write of many is changed by itself. */
    /* A search that finds nothing may have raced with a move, and is repeated in a snapshot. */
    bool confirms_miss;
    bool is_found_by_row; /* A row alone tells the match and its guard, so the log is not read. */
    bool joins_groups;    /* It may share its commands with its neighbours in a bulk. */
} modification_plan_t;

/* `search` is the read plan of the operation. */
modification_plan_t plan_modification(arena_t *arena, const layout_t *layout,
                                      const write_setting_t *setting, const operation_t *op,
                                      const read_plan_t *search);

/* These append `write`, as docs/command.md gives it for `explain`. */
void insert_plan_report(arena_t *arena, const insert_plan_t *plan, bson_t *report);
void modification_plan_report(arena_t *arena, const modification_plan_t *plan, bson_t *report);

#endif
