/* One call of a typed write function, such as insert_many or update_one, on a listed collection. */
#ifndef APPSHARD_API_TYPED_WRITE_H
#define APPSHARD_API_TYPED_WRITE_H

#include "api/reply.h"
#include "api/write_model.h"

/* The write models of one call, which differ only in their documents. */
typedef struct {
    write_model_kind_t kind;
    const bson_t *selector;
    const bson_t *const *documents; /* One for each model, or NULL for a delete. */
    size_t count;
    bool is_insert_one; /* Later drivers name its id in the reply. */
    bool ids_are_ours;  /* As in write_request_t. */
    const bson_t *opts;
    reply_form_t form;
} typed_write_t;

/* Each of these is a whole public call. `reply` and `error` may be NULL. */
bool typed_write_run(appshard_collection_t *collection, const typed_write_t *write, bson_t *reply,
                     bson_error_t *error);
/* For the older functions, which take flags and a write concern, and keep their reply in the
 * handle. A NULL write concern stands for the handle's. */
bool typed_write_run_legacy(appshard_collection_t *collection, const typed_write_t *write,
                            const mongoc_write_concern_t *write_concern, bson_error_t *error);

#endif
