/* From a key's value to a number. This is a storage format: docs/storage.md pins it. */
#ifndef APPSHARD_LAYOUT_HASH_H
#define APPSHARD_LAYOUT_HASH_H

#include "layout/layout.h"

/* Equal for values that MongoDB holds equal; 0 for missing, null and poor keys. */
uint64_t hash_value(method_t method, const bson_value_t *value);

#endif
