/* Patterns of collection names, in which `*` stands for any text. */
#ifndef APPSHARD_LAYOUT_WILDCARD_H
#define APPSHARD_LAYOUT_WILDCARD_H

#include "base/arena.h"

/* Whether the first `length` bytes of the name fit the pattern. */
bool pattern_matches(const char *pattern, const char *name, size_t length);
/* Whether some name fits both patterns. */
bool patterns_overlap(const char *left, const char *right);
/* Returns one name that fits the pattern. */
const char *pattern_sample(arena_t *arena, const char *pattern);

#endif
