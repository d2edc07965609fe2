/* A read plan says which table a call starts from, and which of its partitions. Updates and deletes
 * use one too, to find their documents. Planning does no I/O. */
#ifndef APPSHARD_PLAN_READ_PLAN_H
#define APPSHARD_PLAN_READ_PLAN_H

#include "plan/filter.h"
#include "plan/operation.h"
#include "plan/prune.h"

typedef enum {
    ACCESS_DIRECT,  /* It reads the table that was opened, which is normally the log. */
    ACCESS_COVERED, /* It reads a query table alone. */
    ACCESS_FETCH,   /* It reads a query table for the ids, and then the log. */
} access_t;

typedef struct {
    const layout_t *layout;
    const table_t *opened;  /* The log, or a query table that was opened by its own name. */
    bool default_collation; /* The collection has a collation other than the simple one. */
    /* The read is outside a transaction and a stage, where many collections would cost more. */
    bool reads_freely;
} plan_input_t;

typedef struct {
    const table_t *table; /* The table that is read first. */
    access_t access;
    prune_result_t pruned;
    const bson_t *filter; /* The call's filter, or the leading `$match` of its pipeline. */
    bool collated;        /* The filter compares text under a collation. */
    const char *reason;   /* Why this table was chosen, in words for `explain`. */
} read_plan_t;

/* Chooses the best plan, which points into the input and the operation. Fails where the call is too
 * large or too deep, has no meaning over the layout, or is forbidden by its policy. */
bool read_plan_make(arena_t *arena, const plan_input_t *input, const operation_t *op,
                    read_plan_t *plan, bson_error_t *error);
/* Returns the plan that reads the opened table and ignores the query tables. */
read_plan_t read_plan_direct(arena_t *arena, const plan_input_t *input, const bson_t *filter,
                             bool collated);
/* Returns the plan's partitions among the periods that exist. Where pruning leaves none, it returns
 * the first partition, so that the server still sees the call and can report its errors. */
partitions_t read_plan_partitions(arena_t *arena, const read_plan_t *plan,
                                  const periods_t *periods);
/* Fails with a refusal if the plan reaches every bucket of a table that forbids that. */
bool read_plan_check_scatter(const read_plan_t *plan, bson_error_t *error);
/* Whether the filter fixes the table's key, `_id` or the first field of one of the layout's
 * indexes. */
bool read_plan_is_selective(arena_t *arena, const read_plan_t *plan);

/* A plan over few periods, which is worth trying before one over all. */
typedef struct {
    read_plan_t plan;
    int64_t enough; /* With this many results it has the whole answer. It is 0 without a plan. */
} shortcut_t;

/* A call by one ObjectId looks first in the period of that id's time, and one for the latest or the
 * earliest documents in the periods at that end. */
shortcut_t read_plan_shortcut(arena_t *arena, const read_plan_t *plan, const operation_t *op,
                              const periods_t *periods);

#endif
