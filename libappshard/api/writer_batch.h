/* The streaming writer's two kinds of batch, and how each is written. No locking here. */
#ifndef APPSHARD_API_WRITER_BATCH_H
#define APPSHARD_API_WRITER_BATCH_H

#include "plan/operation.h"
#include "write/new_rows.h"

typedef struct {
    const bson_t *doc;
    uint64_t tag;
    const bson_error_t *error; /* after sending; NULL if the log has it */
} letter_t;

/* Documents on their way to the log. */
typedef struct log_parcel {
    arena_t arena;
    VEC(letter_t) letters;
    bool has_callers_ids;
    size_t bytes;
    int64_t born_at;
    struct log_parcel *next; /* among those whose failures are yet to be reported */
} log_parcel_t;

/* The rows of stored documents, on their way to the buckets. */
typedef struct {
    arena_t arena;
    new_rows_t rows;
    const char *log_collection; /* the last one named, which most rows share */
    size_t bytes;
    int64_t born_at;
} row_parcel_t;

void log_parcel_add(log_parcel_t *parcel, const bson_t *doc, uint64_t tag);
void log_parcel_fail_all(log_parcel_t *parcel, const bson_error_t *error);
/* Settles each letter, and puts the rows of those that are stored in `rows`. An error that is no
 * one document's stays in the call. */
void log_parcel_send(call_t *call, log_parcel_t *parcel, bool ordered, row_parcel_t *rows);
void log_parcel_destroy(log_parcel_t *parcel);

/* Moves all of `more` over. */
void row_parcel_absorb(row_parcel_t *parcel, row_parcel_t *more);
void row_parcel_send(call_t *call, row_parcel_t *parcel);
void row_parcel_clear(row_parcel_t *parcel);

#endif
