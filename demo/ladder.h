/* The demo's comparison of finds. It calls the ways to store the same clicks the rungs of a ladder,
 * which leads from one wide collection without an index up to the shipped layout. */
#ifndef CLICKLOG_LADDER_H
#define CLICKLOG_LADDER_H

#include "demo.h"

/* The configuration of every rung, for bson_free(). The buckets have the hash and the count of
 * the first query table of `model`, if that is hashed. */
char *ladder_configuration(const appshard_t *model, const demo_t *demo);
/* Builds the other rungs beside the demo's loaded sides, times the same finds on each, prints
 * the table, and sets each side's `find_seconds`. It fails if the rungs' rows differ. */
bool ladder_climb(demo_t *demo);

#endif
