/* Decides which partition of a table holds a document. */
#ifndef APPSHARD_LAYOUT_PLACEMENT_H
#define APPSHARD_LAYOUT_PLACEMENT_H

#include "layout/layout.h"

/* A position on a table's three axes. It is 0 on an axis that the table does not have. */
typedef struct {
    uint16_t value; /* An index into the split values. One past the last is `other`. */
    uint16_t bucket;
    int32_t period;
} partition_t;

typedef VEC(partition_t) partitions_t;

/* A value that an update puts at a path. A value of no type removes the path. */
typedef struct {
    const char *path;
    bson_value_t value;
} assignment_t;

typedef VEC(assignment_t) assignments_t;

/* Places a stored document. Fails only when a partition key field is, or lies in, an array. */
bool place_stored(const table_t *table, const bson_t *doc, partition_t *partition,
                  bson_error_t *error);
/* Places a document that is about to be written, so `missing_key` applies too. The document is
 * taken as it would be after the assignments, which may be NULL. */
bool place_new(const table_t *table, const bson_t *doc, const assignments_t *assignments,
               partition_t *partition, bson_error_t *error);

/* Returns the value at a path, or the array that the path runs into. A missing value has no
 * type. */
bson_value_t place_read(const bson_t *doc, const char *path);
/* Returns the bucket of a key that has a value for each field. */
uint16_t place_tuple(const table_t *table, const tuple_t *key);

/* Returns the index of the equal split value, or that of `other`. */
uint16_t place_split_value(const table_t *table, const bson_value_t *value);
/* A hashed bucket is a number with one digit for each key field, and the field's count is that
 * digit's base. Returns the digit that a value gives in one field. */
uint32_t place_digit(const table_t *table, size_t field, const bson_value_t *value);
/* Compares the fields that both tuples have, so a tuple equals any prefix of itself. */
int tuple_compare(const tuple_t *left, const tuple_t *right);

/* Returns the partition that stands for the whole table. It is made first and dropped last. */
partition_t first_partition(const table_t *table);
/* Orders partitions by split value, then by period, and then by bucket. */
int partition_compare(const partition_t *left, const partition_t *right);

/* Appends a query table's row: `_id`, then the document's copied fields in their order. */
void row_append(bson_t *row, const strings_t *fields, const bson_t *doc);

#endif
