/* From a layout and a call to the table and the partitions that it starts from. No I/O. */
#ifndef APPSHARD_PLAN_READ_PLAN_H
#define APPSHARD_PLAN_READ_PLAN_H

#include "plan/filter.h"
#include "plan/operation.h"
#include "plan/prune.h"

typedef enum {
    ACCESS_WHOLE,   /* the table that was opened, normally the log */
    ACCESS_COVERED, /* a query table alone */
    ACCESS_FETCH,   /* a query table for the ids, then the log */
} access_t;

typedef struct {
    const layout_t *layout;
    const table_t *opened; /* the log, or a query table that was opened by its own name */
    bool default_collation;
} plan_input_t;

typedef struct {
    const table_t *table;
    access_t access;
    prune_result_t pruned;
    const bson_t *filter; /* the call's, or its pipeline's leading `$match` */
    bool collated;
    const char *reason;
} read_plan_t;

/* Fails with a refusal where the call has no meaning over the layout, or policy forbids it. */
bool read_plan_make(arena_t *arena, const plan_input_t *input, const operation_t *op,
                    read_plan_t *plan, bson_error_t *error);
/* The plan that leaves the query tables out. */
read_plan_t read_plan_whole(arena_t *arena, const plan_input_t *input, const bson_t *filter,
                            bool collated);
/* At least one partition, so that the server sees even a filter that nothing can match. */
partitions_t read_plan_partitions(arena_t *arena, const read_plan_t *plan,
                                  const periods_t *periods);

#endif
