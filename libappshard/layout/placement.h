/* Which physical collection of a table holds a document. */
#ifndef APPSHARD_LAYOUT_PLACEMENT_H
#define APPSHARD_LAYOUT_PLACEMENT_H

#include "layout/layout.h"

/* A position on the three axes; 0 on an axis that the table does not have. */
typedef struct {
    uint16_t value; /* index into the split values; one past the last is `other` */
    uint16_t bucket;
    int32_t period;
} partition_t;

typedef VEC(partition_t) partitions_t;

/* A value put at a path. A value of no type removes the path. */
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

/* The value at a path; an array where the path runs into one. */
bson_value_t place_read(const bson_t *doc, const char *path);
/* The bucket of a whole key. */
uint16_t place_tuple(const table_t *table, const tuple_t *key);

uint16_t place_split_value(const table_t *table, const bson_value_t *value);
/* One key field's share of a hashed bucket: a digit in the mixed radix of the table's counts. */
uint32_t place_digit(const table_t *table, size_t field, const bson_value_t *value);
/* A ranged key, or a prefix of one, against a bound: compares the fields that both have. */
int tuple_compare(const tuple_t *left, const tuple_t *right);

/* The partition that stands for a whole table: it is made first and dropped last. */
partition_t first_partition(const table_t *table);
int partition_compare(const partition_t *left, const partition_t *right);

/* Appends a query table's row: `_id`, then the document's copied fields in their order. */
void row_append(bson_t *row, const strings_t *fields, const bson_t *doc);

#endif
