/* Converts a layout's tables to and from the BSON in its record. docs/storage.md describes it. */
#ifndef APPSHARD_LAYOUT_CODEC_H
#define APPSHARD_LAYOUT_CODEC_H

#include "layout/layout.h"

/* A record has the oldest format that serves it, so that older releases work on it where they can.
 */
enum { FIRST_FORMAT = 1, SECOND_FORMAT = 2, THIRD_FORMAT = 3, NEWEST_FORMAT = THIRD_FORMAT };

/* Returns all that decides where a table puts a document. It leaves out the table's policy,
 * generation and state. */
bson_t *table_definition(arena_t *arena, const table_t *table);
/* Returns the array for a record's `tables`: each definition with its generation and state. */
const bson_t *tables_encode(arena_t *arena, const layout_t *layout);
/* Sets `stored` to the configured layout with the record's tables in place of its own. Each takes
 * the policy of the configured table of its name. The result points into `tables` and `configured`.
 * Returns false where the array is damaged, and `stored` must then not be used. */
bool tables_decode(arena_t *arena, const bson_t *tables, const layout_t *configured,
                   layout_t *stored);
/* Returns NULL where both store documents alike, and otherwise their first difference in words. */
const char *layout_difference(arena_t *arena, const layout_t *stored, const layout_t *configured);

/* Whether neither table is NULL, and both have the same definition. */
bool tables_alike(arena_t *arena, const table_t *left, const table_t *right);

/* Returns the array for a record's `own_indexes`: what each table's policy says of indexes. */
const bson_t *own_indexes_encode(arena_t *arena, const layout_t *layout);
/* Puts those in place of the configured ones. The layout then points into the array. */
void own_indexes_decode(arena_t *arena, const bson_t *own_indexes, const layout_t *layout);

#endif
