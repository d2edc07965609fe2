/* The start of a pipeline on several collections, which finds and aggregates share. */
#ifndef APPSHARD_PLAN_PUSHDOWN_H
#define APPSHARD_PLAN_PUSHDOWN_H

#include "plan/read_request.h"

/* What each branch of the union can do early, so that it passes on less. */
typedef struct {
    const bson_t *sort;
    int64_t needed; /* Only this many documents of the sorted union are used. With 0, all are. */
    bool scored;    /* A later stage uses the text score. */
    const bson_t *projection; /* All that later stages read, where an index may hold that. */
    const bson_t *stages;     /* Further stages, which pass on less; or NULL. */
    bool counted;             /* Only the number of documents matters, and not their fields. */
} pushdown_t;

/* Fails with a refusal if a union cannot give the answer of one collection. */
bool pushdown_check_union(const read_request_t *request, request_flags_t flags, bool scored,
                          bson_error_t *error);
/* Appends the union of the request's collections, and may put those in another order. */
void pushdown_append_union(arena_t *arena, read_request_t *request, request_flags_t flags,
                           const pushdown_t *pushdown, list_t *stages);
/* Appends the stages that must stand between this sort and a projection, if it needs any. */
void append_projection_barrier(arena_t *arena, const bson_t *sort, list_t *stages);

#endif
