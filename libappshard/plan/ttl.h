/* How a TTL index of the program's works under a layout.
 *
 * The server deletes expired documents without the library. So every query table has the index too,
 * and each row expires by itself. A document and its rows expire at the same moment, but the server
 * deletes them one collection after another. Until it has done all, an expired document may be
 * found by one call and not by another. */
#ifndef APPSHARD_PLAN_TTL_H
#define APPSHARD_PLAN_TTL_H

#include "layout/layout.h"

bool index_has_ttl(const bson_t *index);
/* Returns those of the array's indexes that have a TTL. */
const bson_t *ttl_indexes(arena_t *arena, const bson_t *indexes);

/* Fails with a refusal unless every query table has the fields that the TTL index reads. */
bool ttl_check(arena_t *arena, const layout_t *layout, const bson_t *index, bson_error_t *error);

/* Returns a filter for all that the array's TTL indexes may have deleted by `now`, which is in
 * milliseconds since 1970, or NULL if none has a TTL. It fits documents and rows alike. */
const bson_t *ttl_expired_filter(arena_t *arena, const bson_t *indexes, int64_t now);

#endif
