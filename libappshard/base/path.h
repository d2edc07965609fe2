/* Compares and splits dotted field paths. */
#ifndef APPSHARD_BASE_PATH_H
#define APPSHARD_BASE_PATH_H

#include "base/arena.h"

/* Whether `path` is `outer` or lies under it: "a.b" is within "a". */
static inline bool path_within(const char *path, const char *outer)
{
    for (; *outer && *path == *outer; outer++) {
        path++;
    }
    return *outer == '\0' && (*path == '\0' || *path == '.');
}

static inline bool path_within_any(const char *path, const strings_t *outers)
{
    VEC_EACH (i, *outers) {
        if (path_within(path, outers->items[i])) {
            return true;
        }
    }
    return false;
}

/* Returns the top-level field of a path: "a" for "a.b". */
static inline const char *path_root(arena_t *arena, const char *path)
{
    return arena_strndup(arena, path, strcspn(path, "."));
}

#endif
