/* Hashes the value of a key field. The results decide where stored documents lie, so those of an
 * existing method must never change. docs/storage.md specifies them.
 *
 * To add a hash method:
 *   1. Add it to method_t in layout/layout.h, just before METHOD_RANGES.
 *   2. Add its word at the same position of METHOD_WORDS in layout/layout.c.
 *   3. Add its case to hash_bytes() in layout/hash.c.
 *   4. Pin its results in tests/unit/placement_test.c, and describe it in docs/storage.md,
 *      docs/configuration.md and docs/man/shard.ini.5.
 *   5. Have schema_format() give a new format for it. An earlier release would otherwise call
 *      such a record damaged, where it should ask for an upgrade.
 *
 * After the first step, the compiler points at the next two. shard.ini, the record and the planner
 * then know the method. `appshard analyze` compares only those that analysis/analysis.h lists. */
#ifndef APPSHARD_LAYOUT_HASH_H
#define APPSHARD_LAYOUT_HASH_H

#include "layout/layout.h"

/* Values that MongoDB holds equal get the same hash. Only strings, whole numbers, ObjectIds, binary
 * data and dates are hashed: any other value, and a missing one, gives 0. `method` must not be
 * METHOD_RANGES. */
uint64_t hash_value(method_t method, const bson_value_t *value);

#endif
