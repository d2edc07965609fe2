/* One statement of a write, as the driver's calls spell it. */
#ifndef APPSHARD_API_WRITE_MODEL_H
#define APPSHARD_API_WRITE_MODEL_H

#include "base/arena.h"
#include "plan/operation.h"

#include <mongoc/mongoc.h>

typedef enum {
    STEP_INSERT,
    STEP_UPDATE_ONE,
    STEP_UPDATE_MANY,
    STEP_REPLACE,
    STEP_DELETE_ONE,
    STEP_DELETE_MANY
} step_kind_t;

typedef struct {
    step_kind_t kind;
    const bson_t *selector;
    const bson_t *document;
    const bson_t *opts; /* the statement's own, with `validate` */
} step_t;

/* Adds the step to a bulk operation of the driver's, which checks it without I/O. */
bool step_add(mongoc_bulk_operation_t *bulk, const step_t *step, bson_error_t *error);
/* The same checks, and so the same errors, as the driver's own call would make. */
bool step_check(const step_t *step, bson_error_t *error);
/* It borrows the step's selector and document. */
operation_t step_operation(scratch_t *scratch, const step_t *step);

#endif
