/* The documents of the workloads: {_id, name, uid, region, v}.
 *
 * A name, such as "counter-17", belongs to one document and never changes. No query table has it,
 * so a filter on it goes to the log. `uid` is the key, `region` splits the log in some layouts, and
 * query tables copy the number `v`. All texts and documents last until json_release(). */
#ifndef TESTS_CONCURRENT_DOCUMENTS_H
#define TESTS_CONCURRENT_DOCUMENTS_H

#include "concurrent/caller.h"

const char *name_of(const char *kind, int64_t number);
const char *any_region(caller_t *caller);
/* A document with a `v` of 0 and no `_id`, in a random region. */
bson_t *new_document(caller_t *caller, const char *name, const char *uid);
/* The same with the name as its `_id`. */
bson_t *new_document_with_id(caller_t *caller, const char *name, const char *uid);
/* The step that inserts an array of documents. */
const bson_t *insert_step(const bson_t *docs);

/* The fields for a `$set` that gives a document this uid and a random region, without the one that
 * the target does not let a write change. */
const char *moving_fields(caller_t *caller, const char *uid);
bool may_change(const caller_t *caller, const char *field);

typedef struct {
    int64_t copies;
    int64_t v;
} stored_t;

/* Reads all documents of a kind from the log. Returns what is stored under each number below
 * `count`, which the caller frees with bson_free(). */
stored_t *read_stored(caller_t *caller, const char *kind, int64_t count);

#endif
