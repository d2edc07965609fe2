/* The `*` of a namespace, which stands for any text. */
#ifndef APPSHARD_LAYOUT_WILDCARD_H
#define APPSHARD_LAYOUT_WILDCARD_H

#include "base/arena.h"

bool pattern_matches(const char *pattern, const char *name, size_t length);
/* Whether some name fits both. */
bool patterns_overlap(const char *left, const char *right);
/* One name that fits. */
const char *pattern_sample(arena_t *arena, const char *pattern);

#endif
