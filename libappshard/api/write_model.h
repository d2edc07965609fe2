/* One statement of a write, in the form that the driver's functions take it. */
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
    const bson_t *selector; /* An insert has none. */
    const bson_t *document; /* The document, the update or the replacement. A delete has none. */
    const bson_t *opts;     /* The statement's own options, and the driver's `validate`. */
} write_model_t;

/* Adds the model to a bulk operation of the driver's, which checks it without I/O. */
bool write_model_add(mongoc_bulk_operation_t *bulk, const write_model_t *model,
                     bson_error_t *error);
/* Makes the checks that the driver's own function would make, and gives the same errors. */
bool write_model_check(const write_model_t *model, bson_error_t *error);
/* The operation borrows the model's selector and document. */
operation_t write_model_operation(arena_t *arena, const write_model_t *model);

#endif
