/* One statement of a write, as the driver's calls spell it. */
#ifndef APPSHARD_API_WRITE_MODEL_H
#define APPSHARD_API_WRITE_MODEL_H

#include "base/arena.h"
#include "plan/operation.h"

#include <mongoc/mongoc.h>

typedef enum {
    MODEL_INSERT,
    MODEL_UPDATE_ONE,
    MODEL_UPDATE_MANY,
    MODEL_REPLACE,
    MODEL_DELETE_ONE,
    MODEL_DELETE_MANY
} write_model_kind_t;

typedef struct {
    write_model_kind_t kind;
    const bson_t *selector;
    const bson_t *document;
    const bson_t *opts; /* the statement's own, with `validate` */
} write_model_t;

/* Adds the step to a bulk operation of the driver's, which checks it without I/O. */
bool write_model_add(mongoc_bulk_operation_t *bulk, const write_model_t *step, bson_error_t *error);
/* The same checks, and so the same errors, as the driver's own call would make. */
bool write_model_check(const write_model_t *step, bson_error_t *error);
/* It borrows the step's selector and document. */
operation_t write_model_operation(arena_t *arena, const write_model_t *step);

#endif
