/* Cuts a read of many collections into parts, each of which is one command.
 *
 * The server's memory for a union grows with the square of its collections: about 20 MB for 256,
 * and 300 MB for 1,024. Parts bound that, and let a read in the order of time stop early. */
#ifndef APPSHARD_PLAN_PARTS_H
#define APPSHARD_PLAN_PARTS_H

#include "plan/collection_set.h"

enum { MAX_COLLECTIONS_IN_ONE_PART = 512 };

typedef VEC(collection_set_t) parts_t;

/* Returns 1 if the sort starts with the table's time field rising, -1 if falling, and otherwise 0.
 * It is 0 too where the table has no periods. */
int sort_time_direction(const table_t *table, const bson_t *sort);
/* The same for a set's table, but 0 where the set's partitions are not known. */
int time_direction(const collection_set_t *collections, const bson_t *sort);

/* Returns the set with its dated periods in that direction, and then the undated ones. */
collection_set_t collections_by_time(arena_t *arena, const collection_set_t *collections,
                                     int direction);

/* Returns how many dated collections a set from collections_by_time() starts with, if each is the
 * only one of its period; and otherwise 0. */
size_t count_whole_periods(const collection_set_t *collections);

/* Whether a read should go in parts. `direction` is 0 unless it needs only its first results in the
 * order of time. */
bool needs_parts(const collection_set_t *collections, int direction);

/* Cuts the set, keeping its order. With a `direction`, the set must be in the order of time, and no
 * part has both dated and undated collections. */
parts_t parts_of(arena_t *arena, const collection_set_t *collections, int direction);

#endif
