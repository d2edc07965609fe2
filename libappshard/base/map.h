/* A hash map from text to pointers. A zeroed map is empty. It owns its keys but not its values, and
 * it does no locking. */
#ifndef APPSHARD_BASE_MAP_H
#define APPSHARD_BASE_MAP_H

#include <stddef.h>

typedef struct {
    struct map_entry **chains;
    size_t chain_count;
    size_t count;
} map_t;

/* Returns NULL where the key is absent. */
void *map_get(const map_t *map, const char *key);
/* The key is copied, and must not be in the map. */
void map_put(map_t *map, const char *key, void *value);
/* Removes the key. Returns its value, or NULL where it was absent. */
void *map_take(map_t *map, const char *key);
/* Visits the values in no particular order. `visit` must not change the map. */
void map_each(const map_t *map, void (*visit)(void *value, void *context), void *context);
/* Empties the map, and calls `destroy` on each value unless `destroy` is NULL. */
void map_clear(map_t *map, void (*destroy)(void *value));

#endif
