#ifndef APPSHARD_API_WRITE_H
#define APPSHARD_API_WRITE_H

#include "api/reply.h"
#include "api/write_model.h"

/* The steps of one call on a listed collection. They differ only in their documents. */
typedef struct {
    write_model_kind_t kind;
    const bson_t *selector;
    const bson_t *const *documents; /* NULL for a delete */
    size_t count;
    const bson_t *opts;
    reply_form_t form;
} typed_write_t;

/* For the calls that take flags and a write concern, and keep their reply in the handle. */
bool write_in_old_style(appshard_collection_t *collection, const typed_write_t *write,
                        const mongoc_write_concern_t *write_concern, bson_error_t *error);

#endif
