/* A hash map from text to pointers. Starts zeroed; the caller locks. */
#ifndef APPSHARD_BASE_MAP_H
#define APPSHARD_BASE_MAP_H

#include <stddef.h>

typedef struct {
    struct map_entry **chains;
    size_t chain_count;
    size_t count;
} map_t;

void *map_get(const map_t *map, const char *key);
/* The key is copied, and must not be in the map. */
void map_put(map_t *map, const char *key, void *value);
/* Removes the key, and gives its value or NULL. */
void *map_take(map_t *map, const char *key);
void map_each(const map_t *map, void (*visit)(void *value, void *context), void *context);
void map_clear(map_t *map, void (*destroy)(void *value));

#endif
