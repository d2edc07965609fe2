/* Chooses the neighbouring statements of a request that can form one batch. It does no I/O. */
#ifndef APPSHARD_WRITE_BATCH_PLAN_H
#define APPSHARD_WRITE_BATCH_PLAN_H

#include "plan/write_plan.h"
#include "write/request.h"
#include "write/result.h"
#include "write/sender.h"

typedef struct {
    const operation_t *op;
    strings_t filter_fields; /* The top-level fields that its filter reads. */
    read_plan_t search;
    write_plan_t plan;
} planned_statement_t;

/* The statements are all updates or all deletes, and have one strategy. */
typedef struct {
    const write_request_t *request;
    size_t first; /* The position of the first statement in the request. */
    VEC(planned_statement_t) statements;
    bool *is_done; /* One for each statement. Whoever runs the batch sets them. */
} batch_plan_t;

/* Returns up to `max_statements` statements from `first` on, which may be none. */
batch_plan_t batch_plan(call_t *call, const write_request_t *request, size_t first,
                        size_t max_statements);

/* Adds the counts of statements that were sent together. */
void batch_add_counts(const send_t *send, write_result_t *result);

#endif
